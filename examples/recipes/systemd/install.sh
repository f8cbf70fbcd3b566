sealwire keygen gateway
sealwire keygen agent
install -D -m 644 -t /etc/sealwire gateway.json gateway.pub agent.pub
install -m 600 gateway.key /etc/sealwire
install -D -m 644 -t /etc/systemd/system sealwire-gateway.service
