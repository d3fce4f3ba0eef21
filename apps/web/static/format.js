// Numbers and times as people read them.
import { language, t } from './i18n.js'

/** Intl would do this, but its tables take longer to load than the page to draw. @param {number} n */
export function count(n) {
  const [size, unit] = n >= 999_950_000 ? [1e9, 'B'] : n >= 999_950 ? [1e6, 'M'] : n >= 1000 ? [1e3, 'K'] : [1, '']
  return +(n / size).toFixed(1) + unit
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return t('{0} ms', Math.round(ms))
  if (ms < 60_000) return t('{0} s', (ms / 1000).toFixed(1))
  const minutes = Math.floor(ms / 60_000)
  if (minutes < 60) return t('{0} min {1} s', minutes, Math.floor(ms / 1000) % 60)
  return t('{0} h {1} min', Math.floor(minutes / 60), minutes % 60)
}

/** A duration that is still growing, or running out. @param {number} ms */
export const seconds = ms => (ms < 59_000 ? t('{0} s', Math.ceil(ms / 1000)) : duration(Math.max(ms, 60_000)))

/** @param {number} time */
export const clock = time => new Date(time).toTimeString().slice(0, 8)

/** @param {number} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - time) / 60_000)
  if (minutes < 1) return t('now')
  if (minutes < 60) return t('{0}m', minutes)
  if (minutes < 24 * 60) return t('{0}h', Math.floor(minutes / 60))
  return new Date(time).toLocaleDateString(language(), { month: 'short', day: 'numeric' })
}

/** @param {number} amount */
const dollars = amount => amount > 0 && amount < 0.0001 ? '<$0.0001' : `$${amount.toFixed(amount > 0 && amount < 1 ? 4 : 2)}`

/** All that a request sent, cached or not. @param {Usage} usage */
export const tokensIn = ({ inputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }) =>
  inputTokens + cacheReadTokens + cacheWriteTokens

/** @param {Usage} usage */
export function tokens(usage) {
  const { outputTokens, cacheReadTokens = 0, cost } = usage
  const input = tokensIn(usage)
  if (input + outputTokens === 0) return ''
  const cached = Math.round(100 * cacheReadTokens / (input || 1))
  const counts = t('{0} in · {1} out · {2}% cached', count(input), count(outputTokens), cached)
  return cost === undefined ? counts : `${counts} · ${dollars(cost)}`
}

/** @param {{tokens?: number, tokenBudget?: number}} account */
export const spending = ({ tokens = 0, tokenBudget }) =>
  tokenBudget ? t('{0} of {1} tokens', count(tokens), count(tokenBudget)) : tokens ? t('{0} tokens', count(tokens)) : ''

/** @param {string} path */
export const baseName = path => path.split('/').findLast(Boolean) ?? path

/** Shortens where a session works to its folder's name, after the machine's if that is another. @param {string} place */
export const placeName = place => place.startsWith('/') ? baseName(place) : place.split('/')[0] + baseName(place.replace(/^[^/]*/, ''))

/** @param {(string | number | false | undefined)[]} parts */
export const joined = (...parts) => parts.filter(Boolean).join(' · ')

/** Returns the object that a text holds, if it holds one. @param {string} text @returns {Record<string, unknown> | undefined} */
export function parseObject(text) {
  try {
    const value = JSON.parse(text)
    return value && typeof value === 'object' ? value : undefined
  } catch {
    return undefined
  }
}
