"""Calling a member's tools as a model would."""

from contextlib import asynccontextmanager

from ensemble.common.templates import Prompts
from ensemble.repo.snapshot import working_tree
from ensemble.tools.grants import ACTING, READ_ONLY, Grant, Permissions
from ensemble.tools.toolset import equip

EVERYTHING = Permissions(write=True, shell=True, web=True)


class Hands:
    def __init__(self, toolset):
        self.tools = {tool.name: tool for tool in toolset.tools}
        self.patch = toolset.patch

    async def __call__(self, tool, /, **arguments):
        return await self.tools[tool].run(arguments)


@asynccontextmanager
async def hands(root, allowed=READ_ONLY + ACTING, denied=(), hooks=(), snapshot=None, **options):
    grant = Grant(tuple(allowed), tuple(denied), tuple(hooks))
    async with equip(snapshot or working_tree(root), grant, EVERYTHING, Prompts(), **options) as toolset:
        yield Hands(toolset)
