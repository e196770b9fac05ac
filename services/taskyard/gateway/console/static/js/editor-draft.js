// The workflow that is being edited. Edges join boxes, not IDs, so an ID can be anything while it is typed.

/** `settings` is the workflow without its nodes. Each box has a `node`, and the boxes that it `needs`. */
export class Draft {
  constructor({ nodes = [], ...settings }) {
    this.settings = settings;
    this.boxes = nodes.map((node) => ({ node, reviewer: node.review && { by: node.review.by, agent: node.review.agent } }));
    for (const box of this.boxes) box.needs = box.node.needs.map((id) => this.boxes.find(({ node }) => node.id === id));
  }

  /** The workflow to store. A box keeps the settings of a review while it has no reviewer, in case one returns. */
  workflow() {
    const nodes = this.boxes.map(({ node, needs, reviewer }) => ({
      ...node,
      needs: needs.map((need) => need.node.id),
      review: reviewer && { ...node.review, ...reviewer },
    }));
    return { ...this.settings, nodes };
  }

  add(agent) {
    let number = this.boxes.length + 1;
    while (this.boxes.some(({ node }) => node.id === `step-${number}`)) number += 1;
    this.boxes.push({ node: { id: `step-${number}`, agent }, needs: [] });
    return this.boxes.at(-1);
  }

  remove(gone) {
    this.boxes = this.boxes.filter((box) => box !== gone);
    for (const box of this.boxes) this.link(gone, box, false);
  }

  /** Draws or removes the edge by which `target` needs `source`. */
  link(source, target, linked) {
    target.needs = [...target.needs.filter((need) => need !== source), ...(linked ? [source] : [])];
  }
}
