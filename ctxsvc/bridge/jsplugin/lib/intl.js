// The parts of Intl that plugins commonly use. They refuse the locales and options that they would get wrong.
const { missing } = require('errors')

const DATE_PARTS = ['weekday', 'year', 'month', 'day']
const TIME_PARTS = ['hour', 'minute', 'second']
// These write a date as year, month and day, which is why programs ask for them.
const SORTABLE = /^(sv(-SE)?|en-CA)$/i

function DateTimeFormat(locale, options = {}) {
  const { timeZone, hourCycle, ...rest } = options
  try {
    if (timeZone !== undefined) new Date().toLocaleDateString('en', { timeZone })
  } catch {
    throw new RangeError(`Invalid time zone specified: ${timeZone}`)
  }
  const hour12 = options.hour12 ?? (hourCycle ? /^h1/.test(hourCycle) : SORTABLE.test(locale) ? false : undefined)
  const wanted = [...DATE_PARTS, ...TIME_PARTS].filter(part => options[part])
  const dated = wanted.some(part => DATE_PARTS.includes(part)) || options.dateStyle
  const timed = wanted.some(part => TIME_PARTS.includes(part)) || options.timeStyle
  const write = (date, as, settings) => date.toLocaleString(as, { timeZone, ...settings })

  function formatToParts(moment = Date.now()) {
    const date = new Date(moment)
    const twelve = hour12 ?? /^(en(-US)?|undefined)$/i.test(String(locale))
    const [clock, dayPeriod] = write(date, 'en', { hour: '2-digit', minute: '2-digit', second: '2-digit', hour12: twelve }).split(/\s/)
    const parts = (wanted.length > 0 ? wanted : ['year', 'month', 'day']).map(type => {
      if (DATE_PARTS.includes(type)) return { type, value: write(date, 'en', { [type]: options[type] ?? 'numeric' }) }
      const value = clock.split(':')[TIME_PARTS.indexOf(type)]
      return { type, value: type === 'hour' && twelve && options.hour === 'numeric' ? String(Number(value)) : value }
    })
    if (options.timeZoneName) throw missing('timeZoneName in Intl.DateTimeFormat')
    return options.hour && twelve ? [...parts, { type: 'dayPeriod', value: dayPeriod }] : parts
  }

  function format(moment = Date.now()) {
    const date = new Date(moment)
    if (!SORTABLE.test(locale)) {
      const settings = { ...rest, timeZone, ...(hour12 === undefined ? {} : { hour12 }) }
      return dated || timed ? date.toLocaleString(locale, settings) : date.toLocaleDateString(locale, settings)
    }
    const parts = formatToParts(date)
    const join = (types, mark) => parts.filter(part => types.includes(part.type)).map(part => part.value.padStart(2, '0')).join(mark)
    return [join(['year', 'month', 'day'], '-'), join(TIME_PARTS, ':')].filter(Boolean).join(/^sv/i.test(locale) ? ' ' : ', ')
  }

  const resolvedOptions = () => ({ ...options, locale: locale ?? 'en-US', timeZone: timeZone ?? native.localZone() })
  return { format, formatToParts, resolvedOptions }
}

function NumberFormat(locale, options) {
  return { format: number => Number(number).toLocaleString(locale, options) }
}

function Collator(locale, options) {
  return { compare: (a, b) => String(a).localeCompare(b, locale, options) }
}

function Segmenter(_, { granularity = 'grapheme' } = {}) {
  const segment = input => {
    let next = 0
    return Array.from(native.segments(String(input), granularity), segment => {
      const index = next
      next += segment.length
      return granularity === 'word' ? { segment, index, input, isWordLike: /[\p{L}\p{N}]/u.test(segment) } : { segment, index, input }
    })
  }
  return { segment }
}

exports.Intl = { Collator, DateTimeFormat, NumberFormat, Segmenter }
