// The package's main file would also replace the dispatcher of the program's global `fetch`.
declare module 'undici/lib/dispatcher/pool.js' {
  export { Pool as default } from 'undici'
}
