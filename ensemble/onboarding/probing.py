"""One tiny call to each model, through the same gateway as a real run."""

import asyncio
import time

from ensemble.common.templates import Prompts
from ensemble.errors import ModelError
from ensemble.members.dispatch import together
from ensemble.models.calls import Call, Model
from ensemble.models.gateway import Gateway
from ensemble.onboarding.checks import Check
from ensemble.reports.spending import duration, money
from ensemble.results import Usage


async def probe(models: list[Model], timeout: float, budget: float | None) -> list[Check]:
    prompts = Prompts()
    call = Call([{"role": "user", "content": prompts.render("init/probe")}])
    distinct = {model.name: model for model in models}
    gateway = Gateway(prompts, budget)
    return await together(_probe(gateway, model, call, timeout) for model in distinct.values())


async def _probe(gateway: Gateway, model: Model, call: Call, timeout: float) -> Check:
    usage = Usage()
    try:
        await gateway.prepare(model)
        began = time.monotonic()
        async with asyncio.timeout(timeout):
            await gateway.complete(model, call, usage, _sit_out_no_rate_limit)
    except ModelError as error:
        return Check(model.name, "failed", str(error))
    except TimeoutError:
        return Check(model.name, "failed", f"No answer in {timeout:g} s. Check its endpoint, or raise --timeout.")
    return Check(model.name, "ok", f"answered in {duration(time.monotonic() - began)}, cost {money(usage.cost)}")


def _sit_out_no_rate_limit(note: str) -> None:
    if note.startswith("rate limited"):
        raise ModelError(
            "rate_limit", "Rate limited (HTTP 429). Try again later, or raise the limit with the provider."
        )
