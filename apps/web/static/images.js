// Images: attaching them to a message, and their thumbnails. A draft keeps only their hashes.
import { h } from './vendor/preact.js'
import { call, report, upload } from './api.js'
import { t } from './i18n.js'
import { keep, kept } from './kept.js'
import { redraw, route } from './state.js'
import { dot, iconButton, openDialog } from './ui.js'

/** How many files are on their way to the server. */
let uploading = 0

/** @param {string} session empty for a new one @returns {string[]} */
export const attachedTo = session => kept(`images:${session}`, [])

/** @param {string} session @param {string[]} hashes */
export function setAttached(session, hashes) {
  keep(`images:${session}`, [...new Set(hashes)])
  redraw()
}

/** @param {string} session @param {string[]} [hashes] */
export const addAttached = (session, hashes = []) => setAttached(session, [...attachedTo(session), ...hashes])

/** A message that was sent now would go without its images. */
export const isUploading = () => uploading > 0

/**
 * Attaches the images among files to the message on this page, if it has one, and returns the other files.
 * @param {File[]} files
 */
export function takeImages(files) {
  if (!document.getElementById('message')) return files
  const images = files.filter(file => file.type.startsWith('image/'))
  attach(route().session, images)
  return files.filter(file => !images.includes(file))
}

/** @param {string} session @param {File[]} files */
async function attach(session, files) {
  uploading += files.length
  redraw()
  for (const file of files) {
    const stored = await upload(file).catch(report)
    uploading--
    addAttached(session, stored && [stored.sha256])
  }
}

/** Text wins, since a spreadsheet copies its cells as an image too. @param {ClipboardEvent} event */
export function pasteImages(event) {
  const files = [...event.clipboardData?.files ?? []]
  const text = event.clipboardData?.getData('text/plain')
  if (text && !files.some(file => text.includes(file.name))) return
  if (takeImages(files).length < files.length) event.preventDefault()
}

/** The elements that have asked for their image. @type {WeakSet<HTMLImageElement>} */
const asked = new WeakSet()

/** @param {{session: string, sha256: string}} image */
function picture(image) {
  /** @param {HTMLImageElement | null} element */
  async function load(element) {
    if (!element || asked.has(element)) return
    asked.add(element)
    try {
      element.src = (await call('image', image)).text
    } catch {
      element.alt = t('The image cannot be loaded')
    }
  }
  return h('img', { key: image.sha256, class: 'picture', alt: t('Image'), ref: load })
}

/** @param {{session: string, sha256: string}} image */
const thumbnail = image => h('button', {
  type: 'button', class: 'thumbnail', onclick: () => openDialog({ title: t('Image'), body: () => picture(image) }),
}, picture(image))

/** @param {{session: string, images?: Item['images']}} props */
export const thumbnails = ({ session, images = [] }) =>
  images.length > 0 && h('div', { class: 'thumbnails' }, images.map(({ sha256 }) => thumbnail({ session, sha256 })))

/** The images of the message that is being written. @param {{session: string}} props */
export function attachments({ session }) {
  const hashes = attachedTo(session)
  /** @param {string} sha256 */
  const remove = sha256 => setAttached(session, hashes.filter(other => other !== sha256))
  return (hashes.length > 0 || isUploading()) && h('div', { class: 'thumbnails' },
    hashes.map(sha256 => h('span', { key: sha256, class: 'attached' },
      thumbnail({ session, sha256 }),
      iconButton({ icon: 'close', label: t('Remove the image'), onclick: () => remove(sha256) }))),
    isUploading() && dot({ tone: 'busy', label: t('Attaching an image') }))
}
