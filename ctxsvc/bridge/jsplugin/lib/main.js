// What the worker calls: it applies the plugin, describes it, and hands it frames.
require('globals')
const host = require('host')
const timers = require('timers')
const registry = require('registry')
const { explain, missing } = require('errors')
const { mount, pluginOf, root, ConfigError } = require('context')

// A timer this short, set by apply, is taken for a part of it.
const SETTLING_MS = 100

let exported = {}
let plugin
let outcome // It is undefined until apply has ended, and then has any error.
let applying

function load(specifier) {
  const name = specifier.replace(/^dsh-module:/, '')
  const supplied = native.supplied(name.replace(/^node:/, ''))
  if (!supplied) throw Object.assign(missing(`module ${name}`), { code: 'MODULE_NOT_FOUND' })
  return require(supplied)
}
exports.load = load

// importModule gives a module's namespace, if it has all the names that the script takes from it.
function importModule(specifier, names, place) {
  try {
    const module = load(specifier)
    const absent = names.filter(name => name !== 'default' && !(name in module))
    if (absent.length > 0) throw missing(`${absent.join(', ')} in ${specifier.replace(/^dsh-module:/, '')}`)
    const namespace = Object.create(module, { default: { value: module.default ?? module } })
    for (const name of Object.keys(module)) {
      Object.defineProperty(namespace, name, { ...Object.getOwnPropertyDescriptor(module, name), enumerable: true })
    }
    return namespace
  } catch (error) {
    throw Object.assign(error, { place })
  }
}

async function apply() {
  const meta = { url: `file:///~plugin/${native.about()[0]}` }
  await native.program()(load, importModule, meta, namespace => (exported = namespace))
  plugin ??= pluginOf(exported)
  await mount(root, plugin, JSON.parse(native.config()), true)
}

// applyInstead is for a file of tests, which exports no plugin.
exports.applyInstead = standIn => (plugin = standIn)

function begin() {
  applying = apply().then(() => (outcome = {}), error => (outcome = { error, failed: true }))
}

// describe is called until it gives the manifest. Time is skipped, not waited for.
exports.describe = () => {
  if (!applying) return void begin()
  if (!outcome && !host.trial.waiting) {
    if (!timers.skip(Infinity)) native.fail('PLUGIN_UNLOADABLE', 'its apply waits for something that never happens')
    return
  }
  if (outcome && !outcome.failed && timers.skip(SETTLING_MS)) return
  const { trial } = host
  // What failed for want of a host may work with one.
  const excused = (trial.refused || trial.waiting) && !outcome?.error?.isMissing && !(outcome?.error instanceof ConfigError)
  const refusal = outcome?.failed && !excused ? refusalOf(outcome.error) : undefined
  const manifest = manifestOf(refusal, !outcome || outcome.failed || trial.waiting || timers.pending())
  return { manifest: JSON.stringify(manifest), provisional: trial.touched }
}

// refusalOf says why the plugin refuses its config, and ends the worker if it failed in any other way.
function refusalOf(error) {
  if (error instanceof ConfigError) return error.message
  const deliberate = plugin && error?.name === 'Error' && !error.isMissing
  if (deliberate && (plugin.Config || /config/i.test(error.message))) return explain(error)
  native.fail('PLUGIN_UNLOADABLE', explain(error))
}

function manifestOf(error, hasWorkLeft) {
  const [, version, description] = native.about()
  const text = member => [plugin?.[member], exported[member]].find(value => typeof value === 'string' && value)
  const registrations = registry.describe()
  // What it registered with no host may not be what it would with one, which only a call of a tool can wait for.
  const onlyTools = registrations.length > 0 && registrations.every(r => r.method === 'tools.register')
  const add = (method, payload) => registrations.push({ method, payload })
  if (hasWorkLeft || (host.trial.touched && !onlyTools)) add('instance.start', {})
  if (root.needsCleanup() || host.trial.touched) add('instance.stop', {})
  for (const grant of plugin?.grants ?? exported.grants ?? []) add('grants.want', grant)
  return {
    abi: 1,
    name: text('name') ?? '',
    version: text('version') ?? (version || undefined),
    description: text('description') ?? (description || undefined),
    minDsh: text('minDsh'),
    config: plugin?.Config ? require('configschema').configSchemaOf(plugin.Config) : undefined,
    inject: [...registry.services].sort(),
    registrations: error ? [] : registrations,
    error,
  }
}

// start connects the plugin to the host. If this is a fresh runtime, it applies the plugin again.
exports.start = (manifest, fresh) => {
  host.connect()
  if (fresh) begin()
  timers.arm()
  const ready = applying.then(() => {
    if (outcome.failed) native.fail('PLUGIN_TRAP', explain(outcome.error, [...host.refusalsOutsideCalls, ...host.hintsOutsideCalls]))
  })
  registry.connect(JSON.parse(manifest), ready, () => root.dispose())
}

exports.receive = host.receive
exports.explain = explain
