sealwire keygen gateway
sealwire keygen agent
encode() { base64 | tr -d '\n'; }
umask 077
cat > secret.yaml <<END
apiVersion: v1
kind: Secret
metadata: { name: gateway }
data:
  gateway.key: $(encode < gateway.key)
  agent.pub: $(encode < agent.pub)
  redis-url: $(printf %s "$REDIS_URL" | encode)
END
