// Built-ins that goja lacks. This runs when a script first calls one of them.
() => {
  function clone(value, copies) {
    if (typeof value === 'function' || typeof value === 'symbol' || value instanceof Promise) {
      throw Object.assign(new Error(`${String(value)} could not be cloned`), { name: 'DataCloneError' })
    }
    if (typeof value !== 'object' || value === null) return value
    if (copies.has(value)) return copies.get(value)
    const keep = copy => (copies.set(value, copy), copy)
    if (value instanceof Date) return keep(new Date(value.getTime()))
    if (value instanceof RegExp) return keep(new RegExp(value.source, value.flags))
    if (value instanceof Number || value instanceof String || value instanceof Boolean) return keep(Object(value.valueOf()))
    if (value instanceof DataView) return keep(new DataView(clone(value.buffer, copies), value.byteOffset, value.byteLength))
    if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return keep(value.slice(0))
    if (value instanceof Error) return keep(Object.assign(new Error(value.message), { name: value.name, stack: value.stack }))
    if (value instanceof Map) {
      const map = keep(new Map())
      for (const [key, item] of value) map.set(clone(key, copies), clone(item, copies))
      return map
    }
    if (value instanceof Set) {
      const set = keep(new Set())
      for (const item of value) set.add(clone(item, copies))
      return set
    }
    const copy = keep(Array.isArray(value) ? new Array(value.length) : {})
    for (const key of Object.keys(value)) {
      Object.defineProperty(copy, key, { value: clone(value[key], copies), writable: true, enumerable: true, configurable: true })
    }
    return copy
  }

  // round works on the shortest decimal form, so that 1.005 gives 1.01 as it does elsewhere.
  function round(number, places) {
    const [mantissa, exponent] = number.toExponential().split('e')
    const digits = mantissa.replace('.', '')
    const kept = Number(exponent) + 1 + places
    const scaled = kept < 0 ? 0n : BigInt(digits.padEnd(kept, '0').slice(0, kept) || 0) + (digits[kept] >= '5' ? 1n : 0n)
    const all = String(scaled).padStart(places + 1, '0')
    return [all.slice(0, all.length - places), all.slice(all.length - places)]
  }

  return {
    structuredClone: value => clone(value, new Map()),

    async fromAsync(items, map, self) {
      const results = []
      const iterable = items[Symbol.asyncIterator] || items[Symbol.iterator] ? items : Array.from(items)
      for await (const item of iterable) results.push(map ? await map.call(self, item, results.length) : item)
      return results
    },

    toLocaleString(locale = 'en', options = {}) {
      const { style = 'decimal', currency, useGrouping = true, minimumFractionDigits, maximumFractionDigits, ...rest } = options
      const symbol = style === 'currency' ? { USD: '$', EUR: '€', GBP: '£', CNY: /^zh/i.test(locale) ? '¥' : 'CN¥' }[currency] : { decimal: '', percent: '' }[style]
      if (!/^(en(-US|-GB)?$|zh|ja|ko|$)/i.test(String(locale)) || symbol === undefined || Object.keys(rest).length > 0) {
        throw new RangeError('toLocaleString has only English formats, with style, currency, useGrouping and fraction digits: use toFixed')
      }
      const number = Number(this) * (style === 'percent' ? 100 : 1)
      if (Number.isNaN(number)) return 'NaN'
      const sign = number < 0 ? '-' : ''
      if (!Number.isFinite(number)) return sign + '∞'
      const least = minimumFractionDigits ?? Math.min(symbol ? 2 : 0, maximumFractionDigits ?? 2)
      const most = maximumFractionDigits ?? Math.max(least, { decimal: 3, percent: 0, currency: 2 }[style])
      let [whole, fraction] = round(Math.abs(number), most)
      if (useGrouping) whole = whole.replace(/\B(?=(\d{3})+$)/g, ',')
      fraction = fraction.replace(/0+$/, '').padEnd(least, '0')
      return sign + symbol + whole + (fraction && '.' + fraction) + (style === 'percent' ? '%' : '')
    },
  }
}
