// The context that apply is given: effects, services, events and child plugins, all within this plugin.
const registry = require('registry')
const { explain, missing } = require('errors')
const { hostServices, standIns } = require('services')

const provided = new Map() // the services that the plugin's own parts provide
const watchers = new Set() // These are called when one comes or goes.
const listeners = new Map() // of the plugin's own events, by name
const ours = new WeakSet() // the undo functions that have nothing to do when the whole instance ends

// Events with these beginnings are the harness's, so one that dsh lacks would wait for ever.
const HARNESS_EVENT = /^(agent|approval|fs|llm|session|subagent|system-prompt|tools|workflow)\//
// These only tell of a change, which a plugin here never sees.
const SILENT_EVENT = /\/(change|updated)$/

// A child that waits for settings would only put a form on them, so it is left waiting.
const GIVEN_TO_CHILDREN = ['fs', 'web']

class ConfigError extends Error {}

const namesOf = inject => (Array.isArray(inject) ? inject : inject?.required ?? Object.keys(inject ?? {}))
const isClass = f => typeof f === 'function' && /^class\b/.test(Function.prototype.toString.call(f))
const isAnswer = value => value !== undefined && value !== null && value !== false
const report = what => error => native.print(`${what} failed: ${explain(error)}`)

class Context {
  #undos = new Set()
  #disposed = false
  #standIns
  #services = new Map()
  #pending = []

  constructor(parent, standInNames = []) {
    this.root = parent?.root ?? this
    this.#standIns = new Set([...(parent ? parent.#standIns : []), ...standInNames])
  }

  effect(setup) {
    if (this.#disposed) throw Object.assign(new Error('the context has been disposed'), { code: 'INACTIVE_EFFECT' })
    const undos = []
    const keep = undo => typeof undo === 'function' && undos.unshift(undo)
    let making
    const dispose = () => {
      if (!this.#undos.delete(dispose)) return
      const run = () => undos.reduce((before, undo) => (before?.then ? before.then(() => undo()) : undo()), undefined)
      return making ? making.then(run) : run()
    }
    dispose.needsCleanup = () => Boolean(making) || undos.some(undo => undo.needsCleanup?.() ?? !ours.has(undo))
    this.#undos.add(dispose)
    try {
      const made = setup()
      if (made?.then) making = made.then(keep)
      else if (made?.[Symbol.asyncIterator]) making = (async () => { for await (const undo of made) keep(undo) })()
      else if (typeof made === 'object' && made?.[Symbol.iterator]) for (const undo of made) keep(undo)
      else keep(made)
      making = making?.catch(report('an effect'))
    } catch (error) {
      dispose()
      throw error
    }
    return dispose
  }

  // hold makes an effect of a registration, given its undo.
  hold(register) {
    return this.effect(() => {
      const undo = register()
      ours.add(undo)
      return undo
    })
  }

  needsCleanup() {
    return this.#undos.values().some(undo => undo.needsCleanup())
  }

  async dispose() {
    this.#disposed = true
    for (const undo of [...this.#undos].reverse()) {
      try {
        const undoing = undo()
        if (undoing?.then) await undoing
      } catch (error) {
        report('a cleanup')(error)
      }
    }
  }

  get(name) {
    if (provided.has(name)) return provided.get(name)
    const make = Object.hasOwn(hostServices, name) ? hostServices[name] : this.#standIns.has(name) && standIns[name]
    if (make && !this.#services.has(name)) this.#services.set(name, make(this))
    return this.#services.get(name)
  }

  provide(name, value) {
    return this.hold(() => {
      const announce = () => queueMicrotask(() => [...watchers].forEach(watcher => watcher()))
      provided.set(name, value)
      announce()
      return () => (provided.delete(name), announce())
    })
  }

  set(name, value) {
    return provided.has(name) ? void provided.set(name, value) : this.provide(name, value)
  }

  get reflect() {
    return { get: name => this.get(name), provide: (name, value) => this.provide(name, value) }
  }

  inject(names, apply) {
    return this.plugin({ inject: names, apply })
  }

  // plugin mounts a child, which runs while the services that it names exist.
  plugin(definition, config) {
    const plugin = pluginOf({ default: definition })
    let running, mounting
    const update = () => {
      const names = namesOf(plugin.inject)
      const present = names.every(name => this.get(name) !== undefined || GIVEN_TO_CHILDREN.includes(name))
      if (present && !running) {
        const scope = (running = this.extend({}, names))
        mounting = mount(scope, plugin, config, false).catch(error => {
          report('a child plugin')(error)
          return scope.dispose()
        })
        this.#pending.push(mounting)
      } else if (!present && running) {
        running.dispose()
        running = undefined
      }
    }
    const dispose = this.effect(() => {
      watchers.add(update)
      update()
      return Object.assign(() => (watchers.delete(update), running?.dispose()), { needsCleanup: () => running?.needsCleanup() ?? false })
    })
    return Object.assign(dispose, { dispose, then: (done, failed) => Promise.resolve(mounting).then(() => {}).then(done, failed) })
  }

  // settled waits for the children that have begun to load.
  async settled() {
    while (this.#pending.length > 0) await this.#pending.shift()
  }

  extend(members, standInNames) {
    const child = Object.assign(new Context(this, standInNames), members)
    this.effect(() => Object.assign(() => child.dispose(), { needsCleanup: () => child.needsCleanup() }))
    return child
  }

  on(event, listener, options) {
    const prepend = options === true || Boolean(options?.prepend)
    if (event === 'dispose') return this.effect(() => listener)
    if (event === 'ready') return (this.#pending.push(Promise.resolve().then(listener)), () => {})
    if (HARNESS_EVENT.test(event) && !SILENT_EVENT.test(event)) {
      return this.hold(() => require('events').listen(event, listener, prepend))
    }
    return this.hold(() => {
      const entry = { listener }
      const others = listeners.get(event) ?? []
      listeners.set(event, prepend ? [entry, ...others] : [...others, entry])
      return () => listeners.set(event, listeners.get(event).filter(other => other !== entry))
    })
  }

  once(event, listener, options) {
    const dispose = this.on(event, (...args) => (dispose(), listener(...args)), options)
    return dispose
  }

  emit(event, ...args) {
    for (const listener of listenersOf(event)) listener(...args)
  }

  async parallel(event, ...args) {
    const outcomes = await Promise.allSettled(listenersOf(event).map(async listener => listener(...args)))
    const errors = outcomes.filter(outcome => outcome.status === 'rejected').map(outcome => outcome.reason)
    if (errors.length > 0) throw new AggregateError(errors, errors[0]?.message)
  }

  async serial(event, ...args) {
    for (const listener of listenersOf(event)) {
      const answer = await listener(...args)
      if (isAnswer(answer)) return answer
    }
  }

  bail(event, ...args) {
    return listenersOf(event).values().map(listener => listener(...args)).find(isAnswer)
  }

  waterfall(event, ...args) {
    const rest = [...listenersOf(event), args.pop()]
    const next = () => rest.shift()(...args, next)
    return next()
  }

  get logger() {
    return Object.assign(() => ({ ...console }), console)
  }

  // host is the whole of dsh's own API, by the names that dsh plugin api lists.
  get host() {
    return require('services').hostApi(this)
  }

  setTimeout(callback, ms) { return this.timer.timeout(callback, ms) }
  setInterval(callback, ms) { return this.timer.interval(callback, ms) }
  timeout(callback, ms) { return this.timer.timeout(callback, ms) }
  interval(callback, ms) { return this.timer.interval(callback, ms) }
}

const listenersOf = event => (listeners.get(event) ?? []).map(entry => entry.listener)

// A language probes objects for these, and so do loggers.
const isProbe = key => typeof key === 'symbol' || /^(then|toJSON|constructor|\$\$typeof|_.*)$/.test(key)

// Any other member of a context is a service.
Object.setPrototypeOf(Context.prototype, new Proxy({}, {
  get(plain, key, ctx) {
    if (key in plain || isProbe(key)) return plain[key]
    const service = ctx.get(key)
    if (service === undefined) throw missing(`service ${key}`)
    return service
  },
}))

// pluginOf finds the plugin among a module's exports.
function pluginOf(module) {
  const hasApply = value => typeof value?.apply === 'function' && value.apply !== Function.prototype.apply
  const { name, inject, Config, grants } = module
  const chosen = module.default?.default ?? module.default
  if (hasApply(chosen)) return { name, inject, Config, grants, ...chosen, apply: chosen.apply.bind(chosen) }
  if (hasApply(module)) return module
  if (typeof chosen !== 'function') throw new TypeError('it exports no function apply, and no default that is a plugin')
  const construct = async (ctx, config) => void (await new chosen(ctx, config)[Symbol.for('cordis.init')]?.())
  return {
    name: name === chosen.name ? undefined : name,
    inject: chosen.inject ?? inject, Config: chosen.Config ?? Config, grants: chosen.grants ?? grants,
    apply: isClass(chosen) ? construct : chosen,
  }
}

function resolveConfig(plugin, raw) {
  const validate = plugin.Config?.['~standard']?.validate
  if (!validate) {
    // An apply with a default for its config gets to use it.
    const isEmpty = raw && typeof raw === 'object' && Object.keys(raw).length === 0
    return isEmpty && plugin.apply.length < 2 ? undefined : raw
  }
  const check = result => {
    if (!result.issues) return result.value
    const pathOf = issue => (issue.path ?? []).map(step => String(step?.key ?? step)).join('.')
    const word = issue => (pathOf(issue) && !issue.message.includes(pathOf(issue)) ? `${pathOf(issue)}: ` : '') + issue.message
    throw new ConfigError(result.issues.map(word).join('; '))
  }
  const result = plugin.Config['~standard'].validate(raw ?? {})
  return result.then ? result.then(check) : check(result)
}

// requireServices checks what the whole plugin injects, and returns the names that only a stand-in answers to.
function requireServices(names) {
  const offered = Object.values(native.services())
  const isHosts = name => offered.includes(name) || name.startsWith('plugin:')
  const absent = names.filter(name => !isHosts(name) && !(name in hostServices) && !(name in standIns) && name !== 'logger')
  if (absent.length > 0) throw missing(`service ${absent.join(', ')}`)
  for (const name of names.filter(isHosts)) registry.services.add(name)
  return names.filter(name => name in standIns)
}

async function mount(scope, plugin, raw, isWhole) {
  const ctx = isWhole ? scope.extend({}, requireServices(namesOf(plugin.inject))) : scope
  let config = resolveConfig(plugin, raw)
  if (config?.then) config = await config
  const applied = plugin.apply(ctx, config)
  const undo = applied?.then ? await applied : applied
  ctx.effect(() => (typeof undo === 'function' || undo?.next ? undo : undefined))
  await ctx.settled()
}

module.exports = { Context, ConfigError, mount, pluginOf, root: new Context() }
