"""The tools that need no repository: `skill` loads a skill when a task calls for it, and `think` takes a note."""

from ensemble.common.files import decode
from ensemble.repo.secrets.mask import mask, withheld
from ensemble.tools.context import RefusalError, ToolArguments, ToolContext


class Skill(ToolArguments):
    skill: str
    file: str = ""

    async def run(self, context: ToolContext) -> str:
        found = next((each for each in context.skills if each.name.lower() == self.skill.lower()), None)
        if not found:
            raise RefusalError("no_such_skill", names=[each.name for each in context.skills])
        # The name is looked up in the folder's listing, so that it cannot lead out of it.
        files = [path.removeprefix(f"{found.folder}/") for path in found.files.under(found.folder)]
        others = [name for name in files if name.lower() != "skill.md" and not withheld(name)]
        name = self.file.removeprefix("./")
        if name in others and (data := found.files.read(f"{found.folder}/{name}")) is not None:
            if "\0" in (text := decode(data)):
                raise RefusalError("not_text", path=name)
            return mask(text, name)
        if name and name.lower() != "skill.md":
            raise RefusalError("no_such_skill_file", files=others)
        return context.say("skill", text=mask(found.text), files=others)


class Think(ToolArguments):
    thought: str

    async def run(self, context: ToolContext) -> str:
        return context.say("noted")
