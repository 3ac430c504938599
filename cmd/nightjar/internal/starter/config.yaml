# Nightjar's settings. Secrets go in .env. `nightjar validate` checks this file and the jobs.
# To use a section, remove the # before its lines.

# Any OpenAI-compatible server. For OpenAI itself, leave out base_url and put OPENAI_API_KEY in .env.
# model:
#   default: gpt-6-luna
#   base_url: http://127.0.0.1:8080/v1
#   key_env: OPENAI_API_KEY

# USD per million tokens; take them from your provider. A budget in dollars needs them.
# prices:
#   gpt-6-luna: {input: 0.10, cached_input: 0.01, output: 0.50}
# budget: {daily_usd: 5}

# The zone of schedules, if not the system's.
# timezone: Europe/Berlin

# A risky command is denied at night. `nightjar approvals check -- COMMAND` says which are.
# approvals: {cron_mode: deny}

# A second model reviews each turn.
# verifier: {enabled: true}

# The dashboard. It needs NIGHTJAR_TOKEN in .env.
# server: {listen: "127.0.0.1:8787"}

# Where approved drafts go: webhook, file, command, email, slack, discord or telegram.
# channels:
#   hook: {type: webhook, url: "https://crm.example.com/leads", secret_env: CRM_SECRET}
#   ops: {type: telegram, token_env: TELEGRAM_BOT_TOKEN, chat_id: "42"}
