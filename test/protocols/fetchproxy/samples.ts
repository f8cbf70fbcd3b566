export const ORIGIN = 'https://app.example.com'

export const FULL_SCOPE = {
  domains: ['example.com'],
  capabilities: [
    'fetch',
    'read_cookies',
    'write_cookies',
    'read_local_storage',
    'read_session_storage',
    'read_indexed_db',
    'capture_request_header',
    'capture_redirect',
    'read_dom',
    'read_dom_list',
    'download',
    'graphql',
  ],
  cookieKeys: ['sid', 'feh--*'],
  localStorageKeys: ['profile'],
  sessionStorageKeys: ['cart'],
  captureHeaders: [{ host: 'api.example.com', headerName: 'X-Token' }],
  indexedDbScopes: [
    { origin: ORIGIN, database: 'db', store: 'auth', keys: ['a', 'b'] },
    { origin: ORIGIN, database: 'db', store: 'auth', keys: ['c'] },
  ],
  localStoragePointers: [{ key: 'profile', jsonPointer: '/name' }],
  domSelectors: [{ name: 'csrf', selector: 'meta[name=csrf]', attribute: 'content' }],
  domListSelectors: [{ name: 'rows', itemSelector: 'tr', fields: [{ name: 'cell', selector: 'td' }] }],
  graphqlOps: [{ name: 'me', operationName: 'Viewer' }],
}

export const FETCH = { url: 'https://example.com/a', tabUrl: ORIGIN, method: 'GET' }
export const FETCHED = { status: 200, url: FETCH.url, body: 'é日😀' }

/** For each operation, a request within FULL_SCOPE and its result. */
export const CALLS = {
  fetch: [FETCH, FETCHED],
  read_cookies: [{ origin: ORIGIN, keys: ['sid', 'feh--1'] }, { values: { sid: '1' } }],
  write_cookies: [
    { origin: ORIGIN, cookies: [{ name: 'sid', value: '2' }], path: '/' },
    { written: ['sid'] },
  ],
  read_local_storage: [
    { origin: ORIGIN, keys: ['profile'], pointers: { who: { storageKey: 'profile', jsonPointer: '/name' } } },
    { values: { who: '"x"' } },
  ],
  read_session_storage: [{ origin: ORIGIN, keys: ['cart'] }, { values: {} }],
  read_indexed_db: [
    { origin: `${ORIGIN}/`, database: 'db', store: 'auth', keys: ['b'] },
    { values: { b: [1] } },
  ],
  capture_request_header: [{ host: 'api.example.com', path: '/*', headerName: 'X-Token' }, { value: 't' }],
  capture_redirect: [{ host: 'EXAMPLE.com' }, { value: 'https://cdn.test/' }],
  read_dom: [{ origin: ORIGIN, names: ['csrf'] }, { values: { csrf: 'c' } }],
  read_dom_list: [{ origin: ORIGIN, name: 'rows' }, { rows: [{ cell: '1' }] }],
  graphql_query: [{ name: 'me', variables: {}, tabUrl: ORIGIN }, { data: { id: 1 } }],
  download: [{ url: FETCH.url, filename: 'a/b.pdf' }, { value: { path: 'b.pdf', bytes: 0 } }],
}
