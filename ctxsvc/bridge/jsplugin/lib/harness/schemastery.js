// @deepseek-ai/schemastery, which is schemastery with volatile fields. A plugin reads one with get().
// A change of config starts the plugin again here, so the value never changes.
const Schema = require('vendored/schemastery')

const { resolve } = Schema

Schema.prototype.volatile = function () { return this.extra('volatile', true) }
Schema.resolve = (data, schema, ...rest) => {
  const [value, ...others] = resolve(data, schema, ...rest)
  return [schema?.meta?.volatile ? { get: () => value } : value, ...others]
}

module.exports = Schema
