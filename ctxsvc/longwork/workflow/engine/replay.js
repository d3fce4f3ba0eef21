// Makes the clock and Math.random give a resumed script what they gave before. Both
// hang on the last result that the script was given, so that an edit or a retried
// child disturbs only what follows from it.
(host, resumed) => {
  let after = '' // the key of that result
  let random // the state of an sfc32 generator, made on first use
  let unstored = [] // readings of the clock, as [after, time, how many times]
  const stored = new Map() // by key, the earliest last
  if (resumed) {
    for (const reading of host.readings().reverse()) {
      if (!stored.has(reading[0])) stored.set(reading[0], [])
      stored.get(reading[0]).push(reading)
    }
  }

  const RealDate = Date
  const realNow = Date.now
  function now() {
    const earlier = stored.get(after)
    if (earlier?.length) {
      const reading = earlier.at(-1)
      if (--reading[2] === 0) earlier.pop()
      return reading[1]
    }
    const time = realNow()
    const last = unstored.at(-1)
    if (last?.[0] === after && last[1] === time) last[2]++
    else unstored.push([after, time, 1])
    return time
  }
  globalThis.Date = function Date(...given) {
    return new.target ? Reflect.construct(RealDate, given.length ? given : [now()], new.target) : String(new RealDate(now()))
  }
  Object.assign(Date, { prototype: RealDate.prototype, now, parse: RealDate.parse, UTC: RealDate.UTC })
  Date.prototype.constructor = Date

  function word() {
    const [a, b, c, d] = random
    const sum = a + b + d | 0
    random = [b ^ b >>> 9, c + (c << 3) | 0, (c << 21 | c >>> 11) + sum | 0, d + 1 | 0]
    return sum
  }
  Math.random = () => {
    random ??= host.seed(after)
    return ((word() >>> 5) * 67108864 + (word() >>> 6)) / 9007199254740992
  }

  // The host's answer to echo arrives only once the script has nothing else to do.
  const rest = () => resumed && host.echo().then(() => host.idle())
  rest()

  // These go around each call whose result is stored.
  return {
    beforeCall() {
      if (unstored.length) host.clock(unstored.splice(0))
    },
    receive({ key, value, error }) {
      after = key
      random = undefined
      rest()
      if (error) throw error
      return value
    },
  }
}
