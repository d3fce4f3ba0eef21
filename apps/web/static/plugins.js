// The rows of the running tree, and what can be done to one.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { configureForm } from './configure.js'
import { baseName, clock } from './format.js'
import { reloadNote, t, word } from './i18n.js'
import { askToRemove, installAll, pluginPath } from './install.js'
import { code } from './markdown.js'
import { settingsForm } from './rowsettings.js'
import { topBar } from './sidebar.js'
import { redraw, route, state } from './state.js'
import { toolForm } from './tryout.js'
import { badge, button, dot, icon } from './ui.js'

let filter = ''

function chooseFiles() {
  const input = Object.assign(document.createElement('input'), { type: 'file', accept: '.wasm', multiple: true })
  input.onchange = () => installAll([...input.files ?? []])
  input.click()
}

/** @param {PluginRow} row @returns {import('./ui.js').Tone} */
const toneOf = ({ state, error }) => state === 'failed' ? 'bad' : state === 'disabled' ? '' : state === 'active' && !error ? 'good' : 'warn'

/** @param {Overview} overview */
export function pluginsPage({ reloads }) {
  const { id } = route(), chosen = state.plugins.find(row => row.id === id)
  const shown = state.plugins.filter(row => `${row.id} ${row.name} ${row.state} ${row.kind}`.toLowerCase().includes(filter.toLowerCase()))
  const layers = [...Map.groupBy(shown, row => row.origin.endsWith('.wasm') ? t('Dropped in') : row.origin)].reverse()
  return [
    topBar(h('h1', null, h('a', { href: '/plugins' }, t('Plugins'))),
      h('span', { class: 'muted grow' }, t('{0} of {1} active', state.plugins.filter(row => row.state === 'active').length, state.plugins.length)),
      button({ label: t('Add a .wasm'), onclick: chooseFiles })),
    h('div', { class: chosen ? 'plugins chosen' : 'plugins' },
      h('nav', { 'aria-label': t('Plugins') },
        h('label', { class: 'search' }, icon('search'),
          h('input', { type: 'search', value: filter, placeholder: t('Filter'), 'aria-label': t('Filter'), oninput: event => (filter = event.currentTarget.value, redraw()) })),
        layers.map(([origin, rows]) => h('section', { key: origin },
          h('h2', { title: origin }, baseName(origin)),
          rows.map(row => h('a', { key: row.id, href: pluginPath(row.id), 'aria-current': row === chosen && 'page' },
            dot({ tone: toneOf(row), label: word(row.state) }), h('span', { class: 'clip grow' }, row.id),
            row.state !== 'active' && h('small', null, word(row.state)), row.logs && h('small', null, t('Log')), row.kind === 'wasm' && badge({ text: 'wasm' })))))),
      h('article', { key: id }, chosen ? details(chosen) : [
        h('button', { class: 'dropzone', onclick: chooseFiles }, icon('blocks'), t('Drop a .wasm file to load it')),
        h('h3', null, t('Reloads')),
        reloads.length ? h('ul', { class: 'reloads' }, reloads.toReversed().map(({ time, changes, error }) =>
          h('li', null, h('time', null, clock(time)),
            h('span', { class: error ? 'bad verbatim' : '' }, reloadNote({ changes, error })))))
          : h('p', { class: 'muted' }, t('Changes to plugins and patch files appear here as they happen.')),
        toolForm(() => true),
      ])),
  ]
}

/** @param {PluginRow} row */
function details(row) {
  const { id, name, kind, hash, path, origin, patchedBy, waitingFor, grants, logs, error, effects, installed } = row
  const disabled = row.state === 'disabled'
  /** @param {string} label @param {string | undefined} value */
  const fact = (label, value) => value && [h('dt', null, label), h('dd', null, value)]
  return [
    h('header', { class: 'line' }, h('h2', { class: 'clip' }, id), badge({ text: word(row.state), tone: toneOf(row) }), h('span', { class: 'grow' }),
      installed && button({ label: t('Remove'), onclick: () => askToRemove(name) }),
      button({ label: disabled ? t('Enable') : t('Disable'), onclick: () => act('patch', { id, disabled: !disabled }), kind: disabled ? 'primary' : '' })),
    error && h('p', { class: 'problem' }, error),
    h('dl', { class: 'facts' },
      fact(t('Plugin'), `${name} (${kind})`), fact(t('Origin'), origin), fact(t('Patched by'), patchedBy?.join(', ')), fact(t('File'), path === origin ? '' : path),
      fact(t('Hash'), hash), fact(t('Waits for'), waitingFor?.join(', ')), fact(t('Grants'), kind === 'wasm' ? grants?.join(', ') || t('None') : '')),
    settingsForm(row),
    toolForm(tool => tool.row === id),
    logs && [h('h3', null, t('Log')), code(logs.join('\n'))],
    effects.length > 0 && [h('h3', null, t('Effects')), code(effects.map(({ label, depth }) => '  '.repeat(depth) + label).join('\n'))],
    h('h3', null, t('Configure')),
    configureForm({ row }),
  ]
}
