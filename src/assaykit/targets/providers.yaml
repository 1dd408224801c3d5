# Every provider. `protocol` defaults to OpenAI's Chat Completions. Of several variables, the first that is set wins.
# `prices` is the provider's name in genai-prices, where that differs.

openai:
  url: https://api.openai.com/v1
  keys: [OPENAI_API_KEY]
  url_variables: [OPENAI_BASE_URL]
  chat_model: gpt-6-luna
  embedding_model: text-embedding-3-small
azure-openai:
  aliases: [azure, azure_ai]
  keys: [AZURE_OPENAI_API_KEY, AZURE_OPENAI_AD_TOKEN]
  url_variables: [AZURE_OPENAI_ENDPOINT]
  embedding_model: text-embedding-3-small
  prices: azure
anthropic:
  protocol: anthropic
  url: https://api.anthropic.com
  keys: [ANTHROPIC_API_KEY]
  url_variables: [ANTHROPIC_BASE_URL]
  chat_model: claude-haiku-5-5
gemini:
  aliases: [google]
  protocol: gemini
  url: https://generativelanguage.googleapis.com
  keys: [GOOGLE_API_KEY, GEMINI_API_KEY]
  url_variables: [GOOGLE_GEMINI_BASE_URL, GEMINI_BASE_URL]
  chat_model: gemini-3.8-flash
  embedding_model: gemini-embedding-2
  prices: google
mistral:
  url: https://api.mistral.ai/v1
  keys: [MISTRAL_API_KEY]
  chat_model: mistral-small-latest
  embedding_model: mistral-embed
ollama:
  protocol: ollama
  url: http://127.0.0.1:11434
  keys: [OLLAMA_API_KEY]
  needs_key: false
  url_variables: [OLLAMA_HOST, OLLAMA_BASE_URL]
  timeout_s: 600
bedrock:
  protocol: bedrock
  keys: [AWS_BEARER_TOKEN_BEDROCK]
  needs_key: false
  url_variables: [AWS_ENDPOINT_URL_BEDROCK_RUNTIME, AWS_ENDPOINT_URL]
  chat_model: global.anthropic.claude-haiku-5-5
  embedding_model: amazon.titan-embed-text-v2:0
  prices: aws
local:
  protocol: local
  needs_key: false
  chat_model: HuggingFaceTB/SmolLM2-135M-Instruct
  timeout_s: 600
  most_calls: 1

# Compatible services. Each also takes NAME_BASE_URL, and has no default model.
alibaba: {url: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", keys: [DASHSCOPE_API_KEY]}
baseten: {url: "https://inference.baseten.co/v1", keys: [BASETEN_API_KEY]}
cerebras: {url: "https://api.cerebras.ai/v1", keys: [CEREBRAS_API_KEY]}
cohere: {url: "https://api.cohere.ai/compatibility/v1", keys: [COHERE_API_KEY, CO_API_KEY]}
deepinfra: {url: "https://api.deepinfra.com/v1/openai", keys: [DEEPINFRA_API_KEY]}
deepseek: {url: "https://api.deepseek.com", keys: [DEEPSEEK_API_KEY]}
fireworks: {url: "https://api.fireworks.ai/inference/v1", keys: [FIREWORKS_API_KEY]}
groq: {url: "https://api.groq.com/openai/v1", keys: [GROQ_API_KEY]}
huggingface: {url: "https://router.huggingface.co/v1", keys: [HF_TOKEN]}
meta: {url: "https://api.meta.ai/v1", keys: [META_API_KEY]}
minimax: {url: "https://api.minimax.io/v1", keys: [MINIMAX_API_KEY]}
moonshot: {url: "https://api.moonshot.ai/v1", keys: [MOONSHOTAI_API_KEY, MOONSHOT_API_KEY], prices: moonshotai}
nebius: {url: "https://api.studio.nebius.com/v1", keys: [NEBIUS_API_KEY]}
novita: {url: "https://api.novita.ai/v3/openai", keys: [NOVITA_API_KEY]}
nvidia: {url: "https://integrate.api.nvidia.com/v1", keys: [NVIDIA_NIM_API_KEY, NVIDIA_API_KEY]}
openrouter: {url: "https://openrouter.ai/api/v1", keys: [OPENROUTER_API_KEY]}
perplexity: {url: "https://api.perplexity.ai", keys: [PERPLEXITY_API_KEY]}
sambanova: {url: "https://api.sambanova.ai/v1", keys: [SAMBANOVA_API_KEY]}
scaleway: {url: "https://api.scaleway.ai/v1", keys: [SCW_SECRET_KEY]}
together: {url: "https://api.together.xyz/v1", keys: [TOGETHER_API_KEY]}
vercel: {url: "https://ai-gateway.vercel.sh/v1", keys: [VERCEL_AI_GATEWAY_API_KEY]}
xai: {url: "https://api.x.ai/v1", keys: [XAI_API_KEY], prices: x-ai}
zai: {url: "https://api.z.ai/api/paas/v4", keys: [ZAI_API_KEY]}

# Servers that you run yourself.
llamacpp: {url: "http://localhost:8080/v1", keys: [LLAMACPP_API_KEY], needs_key: false, timeout_s: 600}
lmstudio: {url: "http://localhost:1234/v1", keys: [LMSTUDIO_API_KEY], needs_key: false, timeout_s: 600}
vllm: {url: "http://localhost:8000/v1", keys: [VLLM_API_KEY], needs_key: false}
custom: {keys: [CUSTOM_API_KEY], needs_key: false}
