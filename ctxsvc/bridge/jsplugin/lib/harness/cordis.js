// @deepseek-ai/cordis, for the few imports from it that are not types.
const { Context } = require('context')

// Service provides itself to the other parts of its plugin.
class Service {
  static init = Symbol.for('cordis.init')

  constructor(ctx, name = new.target.provide) {
    Object.assign(this, { ctx, name })
    ctx.provide(name, this)
  }
}

module.exports = { Context, Service }
