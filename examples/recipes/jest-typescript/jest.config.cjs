module.exports = {
  transformIgnorePatterns: ['/node_modules/(?!(.*/)?sealwire/)'],
  // TypeScript imports ./app.ts as ./app.js.
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
}
