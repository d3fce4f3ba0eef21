// The JSON Schema of a schemastery Config, from which dsh makes a form and learns what is secret.
// The host holds the config to it, so it must take all that schemastery would. Ranges and the like are left to that.

const SCALARS = ['string', 'number', 'boolean']

// A schema may hold itself, so each walk has a limit.
const MAX_DEPTH = 4
const MAX_PARTS = 1000

// A transform takes what its inner schema does, and a lazy schema is built when it is first used.
const innerOf = schema => (schema.type === 'lazy' && !schema.inner.type ? schema.builder() : schema.inner)

function hasSecret(schema) {
  const parts = new Set([schema])
  for (const part of parts) {
    if (part.meta.role === 'secret') return true
    if (parts.size > MAX_PARTS) continue
    for (const inner of [innerOf(part), ...(part.list ?? []), ...Object.values(part.dict ?? {})]) parts.add(inner ?? part)
  }
  return false
}

// secrecyOf is for a value whose parts are not described, so that a secret among them hides it all.
const secrecyOf = schema => (hasSecret(schema) ? { writeOnly: true } : {})

function notesOf(schema) {
  const { description, default: initial } = schema.meta
  const text = typeof description === 'object' ? description?.[''] ?? description?.en : description
  const notes = typeof text === 'string' ? { description: text } : {}
  if (SCALARS.includes(typeof initial) && !hasSecret(schema)) notes.default = initial
  return notes
}

// membersOf gives the members of an object, as entries. Those of a union may be anything while another of its kinds applies.
function membersOf(schema, depth, isCertain) {
  const certain = isCertain && !schema.meta.loose
  if (schema.type === 'intersect') return schema.list.flatMap(part => membersOf(part, depth, certain))
  if (schema.type === 'union') return schema.list.flatMap(part => membersOf(part, depth, false))
  if (schema.type === 'transform' || schema.type === 'lazy') return membersOf(innerOf(schema), depth, certain)
  const describe = member => (certain ? convert(member, depth + 1) : { ...secrecyOf(member), ...notesOf(member) })
  const isOffered = ([, member]) => !member.meta.hidden || hasSecret(member)
  return Object.entries(schema.dict ?? {}).filter(isOffered).map(([name, member]) => [name, describe(member)])
}

function objectOf(schema, depth) {
  const properties = new Map()
  for (const [name, member] of membersOf(schema, depth, true)) properties.set(name, { ...member, ...properties.get(name) })
  return properties.size > 0 ? { properties: Object.fromEntries(properties) } : secrecyOf(schema)
}

// Any value may be null, which stands for its default.
function shapeOf(schema, depth) {
  const { type, list, meta } = schema
  if (meta.loose || depth > MAX_DEPTH) return secrecyOf(schema)
  if (SCALARS.includes(type)) return { type: [type, 'null'], ...secrecyOf(schema) }
  if (type === 'transform') return { ...convert(schema.inner, depth), ...secrecyOf(schema) }
  if (meta.role === 'secret') return secrecyOf(schema)
  if (type === 'array') return { type: ['array', 'null'], items: convert(schema.inner, depth + 1) }
  if (type === 'object' || (type === 'intersect' && list[0]?.type === 'object')) return objectOf(schema, depth)
  const kind = typeof list?.[0]?.value
  const isChoice = option => option.type === 'const' && !option.meta.loose && typeof option.value === kind
  if (type === 'union' && SCALARS.includes(kind) && list.every(isChoice)) {
    return { type: [kind, 'null'], enum: [...new Set(list.map(option => option.value)), null] }
  }
  return secrecyOf(schema)
}

const convert = (schema, depth) => ({ ...shapeOf(schema, depth), ...notesOf(schema) })

// configSchemaOf gives nothing for a validator of another kind.
exports.configSchemaOf = Config => (Config[Symbol.for('schemastery')] ? objectOf(Config, 0) : undefined)
