"""Results as the engine makes them. The content was written for these tests, not by a panel."""

from ensemble.results import (
    Answer,
    ChangedFile,
    ChangedLine,
    ChangeSummary,
    Claim,
    Decision,
    Dispute,
    Finding,
    MemberReport,
    Opinion,
    Option,
    Place,
    PlanCheck,
    PlanResult,
    Problem,
    Proof,
    ReviewResult,
    Skipped,
    SliceReport,
    Source,
    Step,
    StepCheck,
    TextResult,
    Usage,
)

REFUNDS = """\
@@ -38,9 +38,13 @@ class Refunds:
     def refund(self, order_id: str, amount: Decimal) -> Refund:
-        with self.db.lock(order_id):
-            order = self.db.orders.get(order_id)
+        order = self.db.orders.get(order_id)
+        if amount > order.total:
+            raise TooLarge(order_id)
+        for attempt in range(3):
+            receipt = self.gateway.refund(order.charge_id, amount)
+            if receipt.ok:
+                break
         order.refunded += amount
         self.db.save(order)
         return Refund(order_id, amount)
"""
ROUTES = """\
@@ -12,3 +12,5 @@
 @app.post("/orders/{order_id}/refund")
 def refund(order_id: str, body: RefundRequest):
+    log.info("refund %s", body)
+    amt = Decimal(body.amount)
     return refunds.refund(order_id, body.amount)
"""
PATCH = "--- a/notes.md\n+++ b/notes.md\n@@ -1,3 +1,3 @@\n ```\n \n-old\n+new\n"


def sources(*names, index=0):
    return [Source(member=name, index=index) for name in names]


def panel():
    def seat(name, model, seconds, tokens, cost, **more):
        return MemberReport(
            name=name,
            model=model,
            calls=1,
            seconds=seconds,
            input_tokens=tokens,
            output_tokens=tokens // 7,
            cost=cost,
            **more,
        )

    members = [
        seat("alpha", "openai/alpha", 18.2, 9_412, 0.0431, cached_tokens=4_096, reasoning_tokens=812),
        seat("beta", "anthropic/beta", 24.9, 10_230, 0.0876),
        seat("gamma", "gemini/gamma", 14.1, 9_120, 0.0342),
    ]
    mergers = [seat("alpha", "openai/alpha", 6.3, 2_870, 0.0119, started=24.9)]
    usage = Usage.total([*members, *mergers])
    return {"id": "7f3a9c21", "members": members, "mergers": mergers, "usage": usage, "seconds": 31.4}


def answers(field, claims):
    """What each member said before the merge; also points the claims' sources at it."""
    own = {name: [] for name in ("alpha", "beta", "gamma")}
    for claim in claims:
        claim.sources = [Source(member=name, index=len(own[name])) for name in claim.members]
        for source in claim.sources:
            words = {"detail": f"As {source.member} put it: {claim.detail}", "standing": "unconfirmed", "reason": ""}
            own[source.member].append(claim.model_copy(update={**words, "sources": [source]}))
    return [Answer(member=name, summary=f"Summary by {name}.", **{field: items}) for name, items in own.items()]


def review(**changes):
    findings = [
        Finding(
            title="A refund that the gateway refused is recorded as paid",
            detail="When all three attempts fail, the loop ends without raising and `order.refunded` still grows. "
            "The customer is told that the money is on its way and never receives it.",
            file="billing/refunds.py",
            line=42,
            end_line=45,
            severity="critical",
            confidence="high",
            standing="confirmed",
            quote="for attempt in range(3):",
            code="41 +            raise TooLarge(order_id)\n42 +        for attempt in range(3):\n"
            "43 +            receipt = self.gateway.refund(order.charge_id, amount)\n44 +            if receipt.ok:\n"
            "45 +                break\n46          order.refunded += amount",
            fix="Raise `GatewayError` in an `else` clause of the loop.",
            reason="No path checks the last receipt.",
            sources=sources("beta", "alpha", "gamma"),
        ),
        Finding(
            title="Two refunds at once can exceed the order's total",
            detail="The lock was removed, so both requests read the same `refunded` and both pass the check.",
            file="billing/refunds.py",
            line=39,
            side="old",
            severity="high",
            standing="confirmed",
            quote="with self.db.lock(order_id):",
            code="39 -        with self.db.lock(order_id):",
            fix="Hold the lock from the read to the save.",
            also_at=[Place(file="api/routes.py", line=16)],
            reason="The change removes the only lock.",
            sources=sources("alpha", "gamma"),
        ),
        Finding(
            title="Earlier refunds are ignored by the limit",
            detail="Each refund is compared with the whole total.",
            file="billing/refunds.py",
            line=40,
            quote="if amount > order.total:",
            code="40 +        if amount > order.total:",
            suggestion="        if amount > order.total - order.refunded:",
            flags=["No test covers a second refund."],
            reason="The arbiter gave no ruling.",
            sources=sources("gamma"),
        ),
        Finding(
            title="Unused variable amt",
            detail="It is never read.",
            file="api/routes.py",
            line=15,
            severity="low",
            standing="minor",
            quote="amt = Decimal(body.amount)",
            reason="Harmless.",
            sources=sources("beta"),
        ),
        Finding(
            title="Card numbers reach the log",
            detail="The whole body is logged.",
            file="api/routes.py",
            line=14,
            severity="high",
            standing="dismissed",
            quote='log.info("refund %s", body)',
            reason="The request holds only an amount.",
            sources=sources("alpha"),
        ),
    ]
    files = [
        ChangedFile(path="billing/refunds.py", added=7, removed=2, patch=REFUNDS),
        ChangedFile(path="api/routes.py", added=2, patch=ROUTES),
    ]
    fields = {
        "agent": "Reviewer",
        "strategy": "judge",
        "answers": answers("findings", findings),
        "findings": findings,
        "change": ChangeSummary(
            description="retry-refunds against main", base="4be1" * 10, head="c90d" * 10, files=files
        ),
        "skipped": [Skipped(file="uv.lock", reason="lock file")],
    }
    return ReviewResult(**panel() | fields | changes)


def later_review():
    """Finding 7 is new and reproduced, 2 is still open and disputed, and 6 is fixed."""
    result = review(continues="0b5e77aa", parts=[SliceReport(), SliceReport()])
    result.change.repository, result.change.subject = "shop", "Retry refused refunds"
    for finding in result.findings:
        finding.since = result.continues
    first, second, third, *_ = result.findings
    first.number, first.since = 7, result.id
    first.proof = Proof(
        status="reproduced",
        reason="The test fails on the change and passes on its base.",
        command="pytest tests/test_refused.py",
        test_file="tests/test_refused.py",
        test="def test_refused(refunds, order):\n    refunds.refund(order.id, 5)\n    assert order.refunded == 0\n",
        output="AssertionError: 5 != 0",
    )
    second.dispute = Dispute(
        arbiter=Opinion(by="alpha", ruling="dismissed", reason="The database locks the row."),
        second=Opinion(by="beta", ruling="confirmed", severity="high", reason="It is read outside a transaction."),
    )
    third.caused_by = ChangedLine(file="api/routes.py", line=15)
    result.fixed = [Finding(number=6, title="Refunds can be negative", file="api/routes.py", reason="It is checked.")]
    return result


def plan_check():
    steps = [
        StepCheck(id="1", title="Retry the gateway", state="done", evidence="The loop in refund()."),
        StepCheck(id="2", title="Send an idempotency key", state="missing"),
    ]
    return PlanCheck(steps=steps, unplanned=["Removes the order lock."])


def plan(**changes):
    def step(id, title, detail, files, after, by, **more):
        fields = {"standing": "confirmed", "verify": f"`pytest -k step_{id}` passes."} | more
        return Step(id=id, title=title, detail=detail, files=files, depends_on=after, sources=sources(*by), **fields)

    steps = [
        step(
            "1",
            "Add a token bucket",
            "One bucket per API key, refilled by a Lua script so that it stays atomic.",
            ["api/limits.py"],
            [],
            ["alpha", "beta"],
            new_files=["api/limits.py"],
        ),
        step("2", "Read limits from the settings", "Default to 100 a minute.", ["api/settings.py"], [], ["gamma"]),
        step(
            "3",
            "Answer 429 with Retry-After",
            "Check the bucket in middleware, before routing.",
            ["api/app.py", "api/errors.py"],
            ["1", "2"],
            ["alpha", "beta", "gamma"],
        ),
        step(
            "4",
            "Let requests through when Redis is down",
            "Count each miss.",
            ["api/limits.py"],
            ["1"],
            ["beta"],
            standing="unconfirmed",
            reason="The arbiter did not mention it.",
        ),
        step("5", "Document the limits", "Name the headers.", ["docs/api.md"], ["3", "4"], ["alpha", "gamma"]),
        step(
            "6",
            "Keep counters in memory",
            "A dict per worker.",
            [],
            [],
            ["gamma"],
            standing="dismissed",
            reason="Belongs to the option that was not chosen.",
        ),
    ]
    options = [
        Option(summary="In Redis", sources=sources("alpha", "beta")),
        Option(summary="In each worker's memory", sources=sources("gamma")),
    ]
    fields = {
        "agent": "Multi-Model Planner",
        "strategy": "synthesis",
        "task": "Add rate limiting to the public API",
        "summary": "Limit each API key with a token bucket in Redis, checked in middleware.",
        "decisions": [
            Decision(topic="Where counters live", options=options, chosen=0, reason="Four workers share a limit.")
        ],
        "answers": answers("steps", steps),
        "steps": steps,
        "risks": ["Redis adds a round trip to every request."],
        "questions": ["Are internal keys exempt?"],
    }
    return PlanResult(**panel() | fields | changes)


def text(**changes):
    claims = [
        Claim(title="Use a queue", detail="Use a queue.", standing="confirmed", sources=sources("alpha", "beta")),
        Claim(title="Use cron", detail="Use cron.", standing="dismissed", reason="Too slow.", sources=sources("gamma")),
    ]
    fields = {"strategy": "synthesis", "text": "Use a queue.", "answers": answers("texts", claims), "claims": claims}
    return TextResult(**panel() | fields | changes)


def lose(result, *names, status="degraded"):
    for member in result.members:
        if member.name in names:
            member.status, member.error = "failed", "timed out"
            result = result.with_problems(
                [Problem(f"{member.name} gave no answer: timed out.", status == "incomplete")]
            )
    result.answers = [answer for answer in result.answers if answer.member not in names]
    return result
