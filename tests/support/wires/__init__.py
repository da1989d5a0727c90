"""One module for each wire format: `parse` a request, and write an `answer` or an `error` as that vendor does.

`events` turns an answer into the events of its stream, and `broken` is the event of a server that fails halfway.
"""

from tests.support.wires import anthropic, gemini, ollama, openai, responses

BY_PATH_ENDING = {
    "/chat/completions": openai,
    "/responses": responses,
    "/messages": anthropic,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
    "/api/chat": ollama,
}
