// The toLocale... methods of Date, whose arguments goja ignores. They refuse what they
// would get wrong. This runs when a script first calls one of them.
zoneOffset => {
  const months = 'January February March April May June July August September October November December'.split(' ')
  const weekdays = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ')

  const join = (separator, ...parts) => parts.filter(Boolean).join(separator)
  const digits = (style, number) => style && (style === '2-digit' ? String(number).padStart(2, '0').slice(-2) : String(number))
  const word = (style, name) => style && (style === 'long' ? name : name.slice(0, 3))
  const inWords = month => month === 'long' || month === 'short'

  // Each writes the parts of a date that have a style.
  const dateWriters = {
    us({ weekday, year, month, day }, at) {
      const y = digits(year, at.year), d = digits(day, at.day)
      const date = inWords(month) ? join(day ? ', ' : ' ', join(' ', word(month, months[at.month - 1]), d), y) : join('/', digits(month, at.month), d, y)
      return join(', ', word(weekday, weekdays[at.weekday]), date)
    },
    gb({ weekday, year, month, day }, at) {
      const y = digits(year, at.year)
      const date = inWords(month)
        ? join(' ', digits(day, at.day), word(month, months[at.month - 1]), y)
        : join('/', digits(day && '2-digit', at.day), digits(month && '2-digit', at.month), y)
      return join(', ', word(weekday, weekdays[at.weekday]), date)
    },
    zh({ weekday, year, month, day }, at) {
      const y = digits(year, at.year), m = digits(month, at.month), d = digits(day, at.day)
      const date = inWords(month) ? join('', y && y + '年', m + '月', d && d + '日') : join('/', y, m, d)
      return join('', date, weekday && (weekday === 'long' ? '星期' : '周') + '日一二三四五六'[at.weekday])
    },
  }
  const regions = { '': 'us', default: 'us', en: 'us', 'en-us': 'us', 'en-gb': 'gb', zh: 'zh', 'zh-cn': 'zh' }

  function writeTime(region, { hour, minute, second, hour12 = region === 'us' }, at) {
    const rest = join(':', digits(minute && '2-digit', at.minute), digits(second && '2-digit', at.second))
    if (!hour || !hour12) return join(':', digits(hour && '2-digit', at.hour), rest)
    const clock = join(':', digits(hour, at.hour % 12 || 12), rest)
    const [am, pm] = { us: ['AM', 'PM'], gb: ['am', 'pm'], zh: ['上午', '下午'] }[region]
    const half = at.hour < 12 ? am : pm
    return region === 'zh' ? half + clock : `${clock} ${half}`
  }

  // partsOf reads a moment from the clocks of a zone.
  function partsOf(moment, zone) {
    const offset = zone === undefined ? -60 * moment.getTimezoneOffset() : zoneOffset(zone, moment.getTime())
    const d = new Date(moment.getTime() + 1000 * offset)
    return {
      weekday: d.getUTCDay(), year: d.getUTCFullYear(), month: d.getUTCMonth() + 1, day: d.getUTCDate(),
      hour: d.getUTCHours(), minute: d.getUTCMinutes(), second: d.getUTCSeconds(),
    }
  }

  // method makes one that writes these halves unless its options name a part of them.
  const method = usual => function (locale = '', options = {}) {
    const { weekday, year, month, day, hour, minute, second, hour12, timeZone, ...rest } = options
    const region = regions[String(locale).toLowerCase()]
    if (!region || Object.keys(rest).length > 0 || [weekday, month].includes('narrow')) {
      throw new RangeError('dates have only the locales en-US, en-GB and zh-CN, with the options weekday to second, hour12 and timeZone: use toISOString')
    }
    if (Number.isNaN(this.getTime())) return 'Invalid Date'
    const styles = { weekday, year, month, day, hour, minute, second, hour12 }
    if (!(usual.date && (weekday || year || month || day)) && !(usual.time && (hour || minute || second))) {
      if (usual.date) styles.year = styles.month = styles.day = 'numeric'
      if (usual.time) styles.hour = styles.minute = styles.second = 'numeric'
    }
    const at = partsOf(this, timeZone)
    const separator = region === 'zh' ? ' ' : month === 'long' ? ' at ' : ', '
    return join(separator, dateWriters[region](styles, at), writeTime(region, styles, at))
  }

  return {
    toLocaleDateString: method({ date: true }),
    toLocaleTimeString: method({ time: true }),
    toLocaleString: method({ date: true, time: true }),
  }
}
