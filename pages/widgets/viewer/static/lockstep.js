// Keeps two panes on the same place. Another slide is another section, so it is aligned by hand first.

export class Lockstep {
  // Each pane's centre when they were aligned, in its viewport's units; null for their middles.
  anchors = null;
  following = false;

  constructor(view) {
    this.view = view;
  }

  reset() {
    Object.assign(this, { anchors: null, aligning: false });
  }

  toggleAligning() {
    this.aligning = !this.aligning;
    if (this.aligning) return;
    const { panes } = this.view;
    this.anchors = panes.map(({ osd }) => osd.viewport.getCenter());
    this.follow(panes[0], true);
  }

  // Nothing that `move` does to a pane is followed.
  alone(move) {
    this.following = true;
    move();
    this.following = false;
  }

  follow(leader, immediately) {
    const { panes } = this.view;
    if (this.following || this.aligning || panes.length < 2 || !panes.every((pane) => pane.isOpen)) return;
    const other = panes.find((pane) => pane !== leader);
    const [from, to] = [leader, other].map((pane) => this.anchors?.[panes.indexOf(pane)] ?? pane.middle);
    // A viewport's unit is its slide's width. Where a scale is unknown, the slides count as equally wide.
    const wider = (other.slide.width * other.slide.mpp) / (leader.slide.width * leader.slide.mpp);
    const ratio = Number.isFinite(wider) && wider ? wider : 1;
    const [ours, theirs] = [leader.osd.viewport, other.osd.viewport];
    const moved = ours.getCenter().minus(from).rotate(ours.getRotation() - theirs.getRotation());
    this.alone(() => theirs.zoomTo(ours.getZoom() * ratio, null, immediately).panTo(to.plus(moved.divide(ratio)), immediately));
  }
}
