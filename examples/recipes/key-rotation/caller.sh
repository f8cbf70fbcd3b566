# 1. Trust a second key, with the same rights as the first.
sealwire keygen agent-2 --id agent --key-id agent-2
change server.json "$SERVER" '.callers += [.callers[] | select(.key == "agent.pub") | .key = "agent-2.pub"]'

# 2. Move the caller. For a gateway, restart connect with --key agent-2.key instead.
change agent.json "$CLIENT" '.key = "agent-2.key"'

# 3. When the calls under the old key have ended, remove it.
change server.json "$SERVER" 'del(.callers[] | select(.key == "agent.pub"))'
