FROM node:24-slim
WORKDIR /app
COPY package.json package-lock.json sealwire-*.tgz ./
RUN npm ci --omit=dev
COPY server.js ./
USER 1000
ENTRYPOINT ["node", "node_modules/.bin/sealwire"]
