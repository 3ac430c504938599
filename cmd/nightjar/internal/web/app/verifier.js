// The switch and the model of a job's verifier.
import { act, button, isBusy } from './actions.js';
import { path } from './address.js';
import { send } from './api.js';
import { h } from './dom.js';
import { field, select } from './parts.js';
import { toast } from './toast.js';

/** The option that asks for a name. No model has this one. */
const anotherModel = ' ';

/**
 * Returns the view of the controls.
 * @param {string} job
 */
export function verifierControls(job) {
  /** @type {string | null} Null unless another model is being named. */
  let typedModel = null;

  /**
   * @param {'PATCH' | 'PUT'} method PATCH leaves the rest as it is now, which this tab may not know.
   * @param {{enabled?: boolean, model?: string}} change
   */
  async function save(method, change) {
    const { verifier } = await send(method, path('jobs', job, 'verifier'), change);
    typedModel = null;
    toast(`The verifier is ${verifier.enabled ? `on, with ${verifier.model},` : 'off'} from the next run.`);
  }

  /** @param {{enabled?: boolean, model?: string}} change */
  const set = change => act('verifier', () => save('PATCH', change));

  /** @param {string} model */
  function pick(model) {
    if (model === anotherModel) {
      typedModel = '';
    } else {
      set({ model });
    }
  }

  function nameForm() {
    /** @param {{target: HTMLInputElement}} event */
    function oninput({ target }) {
      typedModel = target.value;
    }
    /** @param {Event} event */
    function onsubmit(event) {
      event.preventDefault();
      set({ model: typedModel?.trim() });
    }
    const input = h('input', {
      required: true,
      placeholder: 'MODEL or PROVIDER/MODEL',
      autocapitalize: 'none',
      value: typedModel,
      oninput,
    });
    return h('form.stack', { onsubmit }, field('Its name', input), h('button', 'Use this model'));
  }

  /** @param {JobVerifier} verifier */
  return ({ enabled, model, models, override }) => {
    const toggle = h('input', { type: 'checkbox', role: 'switch', checked: enabled, onchange: () => set({ enabled: !enabled }) });
    const isOverridden = override.enabled !== null || override.model;
    return h(
      'div.stack',
      h('label.row.spread', h('h2', 'Verifier'), toggle),
      field('Model', select([...models, [anotherModel, 'Another model…']], typedModel === null ? model : anotherModel, pick)),
      typedModel !== null && nameForm(),
      h('p.soft.small', { role: 'status' }, isBusy('verifier') ? 'Saving…' : 'A change holds from the job’s next run.'),
      isOverridden && button('Go back to the job’s file', () => save('PUT', {})),
    );
  };
}
