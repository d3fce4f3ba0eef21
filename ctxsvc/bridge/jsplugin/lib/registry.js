// What the plugin has registered, and how the host is kept in step with it.
const host = require('host')
const { explain } = require('errors')

const entries = new Set() // {method, spec, handler}, where a spec may be a function that gives the present one
const services = new Set() // those to inject
let slots // what the host has, by ref: {method, payload, entry}
let nextRef
let ready
let syncing = Promise.resolve()
let dirty = false
let stopping = false

// These are made for the plugin, and are no entry's.
const isOwn = method => method.startsWith('instance.') || method === 'grants.want'

function add(method, spec, handler) {
  const service = native.services()[method]
  if (service) services.add(service)
  const entry = { method, spec, handler }
  entries.add(entry)
  changed()
  return () => void (entries.delete(entry) && changed())
}

function changed() {
  if (!ready || dirty) return
  dirty = true
  syncing = syncing.then(() => ready).then(sync)
}

function present() {
  return [...entries].flatMap(entry => {
    const spec = typeof entry.spec === 'function' ? entry.spec() : entry.spec
    return spec === undefined ? [] : [{ entry, method: entry.method, payload: host.encode(spec) }]
  })
}

// sync pairs each entry with a slot that says the same, and has the host add and remove the rest.
async function sync() {
  dirty = false
  if (stopping) return
  const unpaired = new Map([...slots].filter(([, slot]) => !slot.gone && !isOwn(slot.method)))
  const add = []
  for (const wanted of present()) {
    const same = ([, slot]) => slot.method === wanted.method && slot.payload === wanted.payload
    const found = unpaired.entries().find(same)
    if (found) unpaired.delete(found[0])
    else add.push({ ref: nextRef, method: wanted.method, payload: JSON.parse(wanted.payload) })
    slots.set(found?.[0] ?? nextRef++, wanted)
  }
  if (add.length === 0 && unpaired.size === 0) return
  try {
    await host.call('instance.revise', { add, remove: [...unpaired.keys()] }, { detached: true })
    for (const [ref, slot] of unpaired) {
      if (slot.entry) slots.delete(ref)
      else slot.gone = true // The call that started this instance may be for it.
    }
  } catch (error) {
    native.print(`its registrations could not be changed: ${explain(error)}`)
    for (const { ref } of add) {
      entries.delete(slots.get(ref).entry)
      slots.delete(ref)
    }
    if (add.length > 0) await sync()
  }
}

// entryOf also finds what the plugin has since registered under the same name.
function entryOf(slot) {
  if (entries.has(slot?.entry)) return slot.entry
  const name = slot && JSON.parse(slot.payload).name
  return name && [...entries].find(entry => entry.method === slot.method && entry.spec.name === name)
}

function connect(manifest, applied, dispose) {
  const slotOf = ({ method, payload }, ref) => [ref, { method, payload: host.encode(payload) }]
  slots = new Map(manifest.registrations.map(slotOf))
  nextRef = slots.size
  ready = applied
  changed()
  host.serveWith(async (ref, request, call) => {
    const slot = slots.get(ref)
    if (slot?.method === 'instance.stop') {
      stopping = true
      return void (await dispose())
    }
    await syncing
    if (slot?.method === 'instance.start') return
    const entry = entryOf(slots.get(ref) ?? slot)
    if (!entry) throw new Error('the plugin has withdrawn what was called')
    try {
      return await entry.handler(request, call)
    } finally {
      if (entries.values().some(other => typeof other.spec === 'function')) changed()
      await syncing // The caller's next step must see what this one registered.
    }
  })
}

module.exports = {
  services, add, connect,
  describe: () => present().map(({ method, payload }) => ({ method, payload: JSON.parse(payload) })),
  find: (method, name) => entries.values().find(entry => entry.method === method && entry.spec.name === name),
}
