// The extension's role in a browser page. Its identity and pins outlive a reload, and `confirm` is its approval.
import { generateIdentity, openExtensionSession } from 'sealwire/fetchproxy'

localStorage.identity ??= JSON.stringify(await generateIdentity())

const opening = openExtensionSession(new WebSocket(`ws://${location.host}`), {
  identity: JSON.parse(localStorage.identity),
  pins: { get: (key) => localStorage.getItem(key), set: (key, pin) => localStorage.setItem(key, pin) },
  approve: ({ pairCode, server, extension }) =>
    confirm([pairCode, server.fingerprint, extension.fingerprint].join('\n')),
  platform: 'chrome',
  extensionId: 'page',
  version: '1.0.0',
  handlers: {
    // The page's own server stands in for the site.
    async fetch({ url, method, body }) {
      const response = await fetch(new URL(url).pathname, { method, body })
      return { status: response.status, url, body: await response.text() }
    },
    read_dom: ({ names }, { scope }) => ({
      values: Object.fromEntries(
        scope.domSelectors
          .filter(({ name }) => names.includes(name))
          .map(({ name, selector }) => [name, document.querySelector(selector).textContent]),
      ),
    }),
  },
})

const reason = await opening.then(
  ({ closed }) => closed,
  (error) => error,
)
document.title = reason.code
