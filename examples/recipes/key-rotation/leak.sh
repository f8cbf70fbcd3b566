# 1. Revoke, on every server. The caller's open calls end at once.
change server.json "$SERVER" '(.callers[] | select(.key == "agent.pub")).revoked = true'

# 2. Replace the key. For a gateway, restart connect with --key agent-2.key in place of the last line.
sealwire keygen agent-2 --id agent --key-id agent-2
change server.json "$SERVER" '.callers += [.callers[] | select(.key == "agent.pub") | .key = "agent-2.pub" | del(.revoked)]'
change agent.json "$CLIENT" '.key = "agent-2.key"'

# 3. List what the leaked key was used for.
sealwire audit query --key audit.pub --sender agent --json audit.jsonl | jq -c 'select(.keyId == "agent-1")'
