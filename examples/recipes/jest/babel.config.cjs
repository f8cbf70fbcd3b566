// CommonJS has no import.meta, which sealwire/node reads to find its SQLite driver.
const importMeta = {
  visitor: {
    MetaProperty(path) {
      if (path.node.meta.name === 'import') path.replaceWithSourceString('({ url: __filename })')
    },
  },
}

module.exports = {
  presets: [['@babel/preset-env', { targets: { node: 'current' } }]],
  overrides: [{ test: /node_modules[\\/]sealwire[\\/]/, plugins: [importMeta] }],
}
