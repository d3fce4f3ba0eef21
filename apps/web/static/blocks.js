// What plugins declare as data: text, tables, charts and fields.
import { h } from './vendor/preact.js'
import { t } from './i18n.js'
import { markdown } from './markdown.js'
import { redraw } from './state.js'
import { field, icon } from './ui.js'

/** Says whose something is. @param {string} plugin */
export const pluginMark = plugin =>
  h('span', { class: 'plugin-mark' }, icon('blocks'), h('span', { class: 'clip' }, t('Plugin {0}', plugin)))

/** It is one function, so that it runs when the element is made and not at each drawing. @param {Element | null} element */
const reveal = element => queueMicrotask(() => element?.scrollIntoView({ block: 'nearest' }))

/** Why a form was refused, brought into view. @param {string} text */
export const refusal = text => h('p', { key: 'refusal', class: 'problem', role: 'alert', ref: reveal }, text)

/** A block that has nothing to press. @param {Block} block */
export const plainBlock = ({ markdown: nodes, chart }) => nodes ? markdown(nodes) : chart && chartView(chart)

/** @param {Card} card */
export const cardView = ({ plugin, blocks, problem }) => h('section', { class: 'plugin-card blocks' },
  pluginMark(plugin),
  problem && h('p', { class: 'problem' }, t('Its card cannot be shown: {0}', problem)),
  blocks.map(plainBlock))

/** @param {Chart} chart */
const chartView = ({ title, kind, points }) => points.length > 0 && h('figure', { class: 'chart' },
  title && h('figcaption', null, title), kind === 'line' ? lineChart(points) : barChart(points))

/** @param {ChartPoint[]} points */
function barChart(points) {
  const highest = Math.max(...points.map(point => point.value)) || 1
  return h('div', { class: 'bars' }, points.map(({ label, value, text }) => [
    h('span', { class: 'clip', title: label }, label),
    h('span', { class: 'bar' }, h('span', { style: `width:${100 * (value / highest)}%` })),
    h('span', { class: 'clip' }, text),
  ]))
}

/** @param {ChartPoint[]} points */
function lineChart(points) {
  const ordered = points.toSorted((a, b) => a.value - b.value)
  const lowest = ordered[0], highest = ordered[ordered.length - 1], last = points[points.length - 1]
  const span = highest.value - lowest.value
  const y = (/** @type {number} */ value) => span ? 96 - 92 * ((value - lowest.value) / span) : 50
  const drawn = points.length > 1 ? points : [last, last]
  const line = 'M' + drawn.map(({ value }, i) => `${100 * i / (drawn.length - 1)} ${y(value)}`).join('L')
  const told = points.map(({ label, text }) => `${label}: ${text}`).join(', ')
  return h('div', { class: 'curve' },
    h('div', { class: 'scale' }, h('small', null, highest.text), span > 0 && h('small', null, lowest.text)),
    h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': told },
      h('path', { class: 'area', d: `${line}V100H0z` }), h('path', { class: 'stroke', d: line })),
    h('div', { class: 'line' },
      h('small', { class: 'clip grow' }, points.length > 1 && points[0].label),
      h('small', { class: 'clip' }, `${last.label}: ${last.text}`)))
}

/**
 * What the person changes goes into typed, where neither a new drawing nor a refusal disturbs it.
 * @param {FormField[]} fields @param {{get(name: string): string | undefined, set(name: string, text: string): unknown}} typed
 */
export const fieldList = (fields, typed) => fields.map(spec => {
  const { name, kind, label, hint, required } = spec
  const value = typed.get(name) ?? spec.value ?? ''
  /** @param {string} text */
  function change(text) {
    typed.set(name, text)
    redraw()
  }
  if (kind !== 'checkbox') return field({ label: required ? `${label} *` : label, hint, control: control(spec, value, change) })
  return h('label', { class: 'check' },
    h('input', { type: 'checkbox', checked: value === 'true', onchange: event => change(String(event.currentTarget.checked)) }),
    h('span', null, label, hint && h('small', null, hint)))
})

/** @param {FormField} spec @param {string} value @param {(text: string) => void} change */
function control({ name, kind, placeholder, options = [], required }, value, change) {
  const shared = {
    'data-field': name, value, 'aria-required': required, spellcheck: false,
    oninput: (/** @type {{currentTarget: {value: string}}} */ event) => change(event.currentTarget.value),
  }
  switch (kind) {
    case 'choice':
      return h('select', shared,
        h('option', { value: '' }, placeholder ? t('Default ({0})', placeholder) : ''),
        options.map(option => h('option', { value: option }, option)))
    case 'multiline':
      return h('textarea', { ...shared, placeholder, class: 'mono', rows: Math.min(10, value.split('\n').length + 1) })
    case 'secret': // The browser must not fill in a password that it has saved.
      return h('input', { ...shared, placeholder, type: 'password', autocomplete: 'new-password' })
    default:
      return h('input', { ...shared, placeholder, autocomplete: 'off', inputmode: kind === 'number' ? 'decimal' : 'text' })
  }
}
