// Installing and removing WASM plugins, and what they are granted.
import { h } from './vendor/preact.js'
import { act, install, report } from './api.js'
import { said, t } from './i18n.js'
import { go, toast } from './state.js'
import { button, closeDialog, form, openDialog } from './ui.js'

/** @param {string} id */
export const pluginPath = id => `/plugins/${encodeURIComponent(id)}`

/** @param {{grants: Grant[]}} props */
export const grantList = ({ grants }) => h('div', { class: 'grants' },
  grants.map(({ name, meaning, held, fixed }) => h('label', { key: name },
    h('input', { type: 'checkbox', name: 'grant', value: name, defaultChecked: held || fixed, disabled: fixed }),
    h('span', null,
      t('It may {0}', said(meaning)),
      h('small', null, h('code', null, name), fixed && ` ${t('Comes with the name of this plugin')}`)))))

/** A disabled box is not among a form's data, so the fixed grants are added. @param {Grant[]} grants @param {FormData} data */
export const chosenGrants = (grants, data) =>
  grants.filter(({ name, fixed }) => fixed || data.getAll('grant').includes(name)).map(({ name }) => name)

/** @param {File} file @param {string[]} [grants] */
function load(file, grants) {
  const dismiss = toast(t('Loading {0}…', file.name))
  return install(file, grants).finally(dismiss).catch(report)
}

/** Installs files in turn, and asks about each that involves grants. @param {File[]} files @returns {Promise<void>} */
export async function installAll([file, ...rest]) {
  if (!file) return
  const outcome = await load(file)
  if (outcome?.offer) return ask({ file, offer: outcome.offer, then: () => installAll(rest) })
  if (outcome?.id) go(pluginPath(outcome.id))
  await installAll(rest)
}

/** @param {{file: File, offer: Offer, then: () => unknown}} props */
function ask({ file, offer, then }) {
  const { name, replaces, adds, grants, withdrawn } = offer
  /** @param {unknown} _ @param {FormData} data */
  async function accept(_, data) {
    const outcome = await load(file, chosenGrants(grants, data))
    if (!outcome?.id) return
    go(pluginPath(outcome.id))
    then()
  }
  function decline() {
    closeDialog()
    then()
  }
  openDialog({
    title: t('Install {0}?', name),
    body: () => form({ class: 'fields offer', key: name, onsubmit: accept },
      replaces && h('p', null, t('It replaces the plugin of this name, and gets only what is ticked here.')),
      h('ul', { class: 'adds' }, adds.map(line => h('li', null, t('Adds {0}', said(line))))),
      grantList({ grants }),
      withdrawn.length > 0 && h('p', { class: 'muted' }, t('No longer granted: {0}', withdrawn.join(', '))),
      h('div', { class: 'line' },
        h('button', { class: 'primary' }, t('Install')),
        button({ label: t('Cancel'), onclick: decline }))),
  })
}

/** @param {string} name */
export function askToRemove(name) {
  async function remove() {
    if (await act('uninstall', { name })) go('/plugins')
  }
  openDialog({
    title: t('Remove {0}?', name),
    body: () => h('div', { class: 'fields' },
      h('p', null, t('Its file, grants and config are deleted. What it has stored stays.')),
      h('div', { class: 'line' },
        button({ label: t('Remove'), onclick: remove, kind: 'primary' }),
        button({ label: t('Cancel'), onclick: closeDialog }))),
  })
}
