// The parts of Intl that plugins commonly use. They refuse the locales and options that they would get wrong.
const { missing } = require('errors')

const DATE_PARTS = ['weekday', 'year', 'month', 'day']
const TIME_PARTS = ['hour', 'minute', 'second']
// These write a date as year, month and day, which is why programs ask for them.
const SORTABLE = /^(sv(-SE)?|en-CA)$/i

function dateOfStyle(style, locale) {
  const isChinese = /^zh/i.test(locale)
  if (style === 'short') return { year: /^en(-US)?$/i.test(locale) ? '2-digit' : 'numeric', month: 'numeric', day: 'numeric' }
  const month = style === 'medium' && !isChinese ? 'short' : 'long'
  return { weekday: style === 'full' ? 'long' : undefined, year: 'numeric', month, day: 'numeric' }
}

function timeOfStyle(style) {
  const timeZoneName = { long: 'short', full: 'long' }[style]
  return { hour: 'numeric', minute: '2-digit', second: style === 'short' ? undefined : '2-digit', timeZoneName }
}

// plainly turns the options that stand for others into those.
function plainly(locale, { dateStyle, timeStyle, hourCycle, calendar, numberingSystem, ...options }) {
  if (![undefined, 'gregory', 'iso8601'].includes(calendar)) throw missing(`calendar ${calendar} in Intl`)
  if (![undefined, 'latn'].includes(numberingSystem)) throw missing(`numbering system ${numberingSystem} in Intl`)
  const hour12 = options.hour12 ?? (hourCycle ? /^h1/.test(hourCycle) : /^en(-US|-CA)?$/i.test(locale))
  return { ...options, ...(dateStyle && dateOfStyle(dateStyle, locale)), ...(timeStyle && timeOfStyle(timeStyle)), hour12 }
}

// zoneName gives an offset where Node would give a long name, such as China Standard Time.
function zoneName(date, timeZone, style) {
  const [abbreviation, seconds] = native.zoneName(timeZone ?? 'Local', date.getTime())
  const isKnown = abbreviation === 'UTC' || (/^[ECMP][SD]T$/.test(abbreviation) && seconds < 0)
  if (isKnown && !style.endsWith('Offset')) return abbreviation
  if (seconds === 0) return 'GMT'
  const two = number => String(number).padStart(2, '0')
  const sign = seconds < 0 ? '-' : '+'
  const hours = Math.floor(Math.abs(seconds) / 3600)
  const minutes = Math.floor(Math.abs(seconds) / 60) % 60
  return style.startsWith('long') ? `GMT${sign}${two(hours)}:${two(minutes)}` : `GMT${sign}${hours}${minutes ? `:${two(minutes)}` : ''}`
}

// writeDate does the work of one of Date's toLocale methods, given the engine's own.
function writeDate(date, narrow, locales, given) {
  const locale = String([locales].flat()[0] ?? 'en-US').replace(/^default$/, 'en-US').replace(/-u-.*/, '')
  const { timeZoneName, ...options } = plainly(locale, given)
  let text = narrow.call(date, SORTABLE.test(locale) ? 'en-GB' : locale, options)
  if (SORTABLE.test(locale)) {
    text = text.replace(/(\d\d)\/(\d\d)\/(\d+)/, '$3-$2-$1').replace(/ ([ap])m$/, ' $1.m.')
    if (/^sv/i.test(locale)) text = text.replace(', ', ' ')
  }
  return timeZoneName ? `${text} ${zoneName(date, options.timeZone, timeZoneName)}` : text
}

function partsOf(date, options) {
  const { timeZone, hour12 } = options
  const clock = date.toLocaleTimeString('en', { timeZone, hour12, hour: '2-digit', minute: '2-digit', second: '2-digit' }).split(/[:\s]/)
  const valueOf = type => {
    if (DATE_PARTS.includes(type)) return date.toLocaleDateString('en', { timeZone, [type]: options[type] })
    const value = clock[TIME_PARTS.indexOf(type)]
    return type === 'hour' && hour12 && options.hour === 'numeric' ? String(Number(value)) : value
  }
  const parts = [...DATE_PARTS, ...TIME_PARTS].filter(type => options[type]).map(type => ({ type, value: valueOf(type) }))
  const add = (type, value) => parts.push({ type, value })
  const { era, fractionalSecondDigits: places, timeZoneName } = options
  if (era) add('era', date.getUTCFullYear() > 0 ? 'AD' : 'BC')
  if (places) add('fractionalSecond', String(date.getUTCMilliseconds()).padStart(3, '0').slice(0, places))
  if (options.hour && hour12) add('dayPeriod', clock[3])
  if (timeZoneName) add('timeZoneName', zoneName(date, timeZone, timeZoneName))
  return parts
}

function DateTimeFormat(locale = 'en-US', given = {}) {
  try {
    if (given.timeZone !== undefined) native.zoneName(given.timeZone, 0)
  } catch {
    throw new RangeError(`Invalid time zone specified: ${given.timeZone}`)
  }
  const options = plainly(String(locale).replace(/-u-.*/, ''), given)
  if (![...DATE_PARTS, ...TIME_PARTS].some(part => options[part])) options.year = options.month = options.day = 'numeric'
  return {
    format: (moment = Date.now()) => new Date(moment).toLocaleString(locale, options),
    formatToParts: (moment = Date.now()) => partsOf(new Date(moment), options),
    resolvedOptions: () => ({
      ...given, locale: String(locale), calendar: 'gregory', numberingSystem: 'latn', timeZone: given.timeZone ?? native.localZone(),
    }),
  }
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

module.exports = { writeDate, Intl: { Collator, DateTimeFormat, NumberFormat, Segmenter } }
