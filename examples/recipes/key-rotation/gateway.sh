# 1. Answer under either key, whichever the client trusts.
sealwire keygen server-2 --id server --key-id server-2
change server.json "$SERVER" '.previousKeys = [.key] | .key = "server-2.key"'

# 2. Replace each client's --peer-key file. A running connect notices within five seconds.
cp server-2.pub server.pub

# 3. When the log no longer reports previous_key, remove the old key.
change server.json "$SERVER" 'del(.previousKeys)'
