// The form that changes a row's config and grants.
import { h } from './vendor/preact.js'
import { call, messageOf } from './api.js'
import { t } from './i18n.js'
import { chosenGrants, grantList } from './install.js'
import { redraw, toast } from './state.js'
import { field, form } from './ui.js'

/**
 * By row, what has been typed and not saved, the text that it began as, and why it was refused.
 * @type {Map<string, {shown: string, typed: string, problem?: string}>}
 */
const drafts = new Map()

/** @param {{row: PluginRow}} props */
export function configureForm({ row }) {
  const { id, kind, config, rights, grants = [] } = row
  const draft = drafts.get(id), problem = draft?.problem
  const { shown, typed } = draft && draft.typed !== draft.shown ? draft : { shown: config, typed: config }

  /** @param {(name: string) => string} value @param {FormData} data */
  async function save(value, data) {
    const chosen = [...chosenGrants(rights, data), ...value('more') ? [value('more').trim()] : []]
    const regranted = chosen.length !== new Set(grants).size || chosen.some(grant => !grants.includes(grant))
    try {
      const edit = { id, ...typed !== shown && { config: typed, shown }, ...regranted && { grants: chosen } }
      const { disabled } = await call('patch', edit)
      drafts.delete(id)
      toast(disabled ? t('Revoked. {0} cannot run without that, so it is now disabled.', id) : t('Saved'))
    } catch (error) {
      drafts.set(id, { shown, typed, ...drafts.get(id), problem: messageOf(error) })
      redraw()
    }
  }

  /** @param {{currentTarget: HTMLTextAreaElement}} event */
  function oninput(event) {
    drafts.set(id, { shown, typed: event.currentTarget.value, problem })
    redraw()
  }

  const rows = Math.min(14, typed.split('\n').length + 1)
  return form({ class: 'fields configure', onsubmit: save },
    field({
      label: t('Config'),
      control: h('textarea', { name: 'config', class: 'mono', spellcheck: false, rows, value: typed, oninput }),
      hint: t('YAML or JSON. Only the keys that you change are saved to your patch file.'),
    }),
    kind === 'wasm' && h('div', { class: 'fields', key: grants.join() },
      grantList({ grants: rights }),
      field({ label: t('Another grant'), control: h('input', { name: 'more', placeholder: 'read:docs' }) })),
    problem && h('p', { class: 'problem', role: 'alert' }, problem),
    h('button', null, t('Save')))
}
