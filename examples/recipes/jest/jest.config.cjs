// Jest compiles nothing in node_modules unless it is told to.
module.exports = { transformIgnorePatterns: ['/node_modules/(?!(.*/)?sealwire/)'] }
