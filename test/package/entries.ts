import manifest from '../../package.json' with { type: 'json' }

/** Every entry that is code, as users import it. */
export const ENTRIES = Object.entries(manifest.exports)
  .filter(([, target]) => typeof target === 'object')
  .map(([subpath]) => subpath.replace('.', 'sealwire'))
