panels:
  default: [gemini/gemini-4-neon, anthropic/claude-opus-5-5, openai/gpt-6.2-sol]
  fast: [gemini/gemini-3.8-flash, anthropic/claude-haiku-5-5, openai/gpt-6-luna]
  latest: [anthropic/claude-fable-5-2, openai/gpt-6.3-astra, gemini/gemini-4-carbon]
  classic: [gemini/gemini-3.1-pro-preview, anthropic/claude-opus-4-6, openai/gpt-5.4]
  local: ["ollama/gpt-oss:20b", "ollama/qwen3.5:9b", "ollama/gemma4:12b"]
  tiny:
    - local/HuggingFaceTB/SmolLM2-135M-Instruct
    - local/HuggingFaceTB/SmolLM2-135M-Instruct
    - local/HuggingFaceTB/SmolLM2-135M-Instruct

# With no panel set, the vendors whose keys are set fill the seats, in this order.
# A model that the key cannot use gives way to the next of its vendor that has no seat.
vendors:
  gemini:
    - gemini/gemini-4-neon
    - gemini/gemini-4-hydrogen
    - gemini/gemini-3.8-flash
    - gemini/gemini-3.1-pro-preview
    - gemini/gemini-3-flash-preview
    - gemini/gemini-3.5-flash-lite
  anthropic:
    - anthropic/claude-opus-5-5
    - anthropic/claude-sonnet-5-5
    - anthropic/claude-haiku-5-5
    - anthropic/claude-opus-4-6
    - anthropic/claude-sonnet-4-6
  openai: [openai/gpt-6.2-sol, openai/gpt-6.1-terra, openai/gpt-5.4, openai/gpt-6-luna, openai/gpt-5.4-mini]
  xai: [xai/grok-4.7, xai/grok-4.3]
  deepseek: [deepseek/deepseek-v4-pro, deepseek/deepseek-flash]
  moonshot: [moonshot/kimi-k3.1-pro, moonshot/kimi-k2.7-code]
  mistral: [mistral/mistral-large-latest, mistral/mistral-small-latest]

# Stand-ins for a built-in agent's model that has no key.
classes:
  strong:
    - anthropic/claude-opus-5-5
    - openai/gpt-6.2-sol
    - gemini/gemini-4-neon
    - xai/grok-4.7
    - deepseek/deepseek-v4-pro
    - moonshot/kimi-k3.1-pro
    - mistral/mistral-large-latest
  balanced:
    - anthropic/claude-sonnet-5-5
    - openai/gpt-6.2-sol
    - gemini/gemini-4-hydrogen
    - xai/grok-4.7
    - deepseek/deepseek-v4-pro
    - moonshot/kimi-k2.7-code
    - mistral/mistral-large-latest
  fast:
    - gemini/gemini-3.8-flash
    - anthropic/claude-haiku-5-5
    - openai/gpt-6-luna
    - xai/grok-4.3
    - deepseek/deepseek-flash
    - moonshot/kimi-k2.7-code
    - mistral/mistral-small-latest
