// The case report. Its content comes from case_report.py as data.
#let case = json(bytes(sys.inputs.case))
#let (ink, quiet, rule, accent, alert) = ("#1c2733", "#55626f", "#d8dfe6", "#0b6e75", "#a84400").map(rgb)

#set document(title: "ERLens case report")
#set page("a4", margin: 12mm)
#set text(8.5pt, ink, font: ("Noto Sans", "Segoe UI", "Helvetica Neue", "Arial", "DejaVu Sans"))
#set par(leading: 0.5em, spacing: 0.7em)

#let small(body) = text(7pt, quiet, body)
#let tag(colour, body) = box(fill: colour.lighten(88%), inset: (x: 3pt), outset: (y: 2.5pt), radius: 2pt, text(7pt, colour, body))
#let section(title) = block(above: 11pt, below: 6pt, width: 100%, stroke: (top: 0.5pt + rule), inset: (top: 6pt), title)
#let answer(value) = text(15pt, accent, weight: "bold", value)

#let score(found) = [
  *#found.title* #h(3pt) #tag(quiet, "evidence: " + found.evidence)

  #if found.call != none { answer(found.call) }

  #if found.discordant { text(7pt, alert, weight: "bold", found.remark) } else { small(found.remark) }
]

#let risk(title, value, interval, source) = [
  *#title*

  #if value != "" [#answer(value) #h(3pt) #interval]

  #small(source)
]

#let panel(shown) = {
  set block(spacing: 3pt)
  block(small(shown.title))
  block(stroke: 0.5pt + rule, layout(room => {
    let picture = image(shown.file, width: room.width)
    if measure(picture).height > 52mm { image(shown.file, height: 52mm) } else { picture }
  }))
  if "histogram" in shown { image(shown.histogram, width: 100%, height: 12pt, fit: "stretch") }
  if "stops" in shown {
    if "histogram" not in shown { rect(width: 100%, height: 4pt, fill: gradient.linear(..shown.stops.map(rgb), space: rgb)) }
    block(small[0 #shown.low #h(1fr) #shown.high 1])
  }
  if "caption" in shown { block(text(6.5pt, quiet, shown.caption)) }
}

#let gallery(found) = stack(
  spacing: 3pt,
  small(found.title),
  grid(columns: (1fr,) * 3, gutter: 2pt, ..found.fields.map(field => {
    stack(spacing: 2pt, image(field.file, width: 100%), text(6pt, quiet, field.caption))
  })),
)

#let report = [
  #grid(columns: (1fr, auto), gutter: 8pt, text(16pt, weight: "bold", case.title), [
    #if case.synthetic { tag(alert)[Synthetic: no real patient] }
    #if case.edited { tag(alert)[Edited] }
    #tag(accent)[ERLens: research use only]
  ])
  #case.details

  #case.notes

  #let answers = case.scores.map(score) + (risk(..case.risk),)
  #block(above: 8pt, grid(columns: (1fr,) * (answers.len() - 1) + (1.25fr,), stroke: 0.5pt + rule, inset: 6pt, ..answers))

  #for slide in case.slides {
    section[*#slide.name* #h(1fr) #slide.findings.join("  ·  ")]
    if slide.measurements != () {
      block(below: 6pt, grid(columns: (1fr,) * 6, gutter: 4pt, ..slide.measurements.map(((title, value, agreement)) => {
        stack(spacing: 3pt, small(title), strong(value), text(6pt, quiet, agreement))
      })))
    }
    if slide.remarks != () { block(below: 6pt, small(slide.remarks.join(" "))) }
    if slide.panels != () { grid(columns: (1fr,) * calc.max(3, slide.panels.len()), gutter: 5pt, ..slide.panels.map(panel)) }
  }

  #if case.galleries != () {
    section[*Fields at the extremes of each map* #h(1fr) #small[256 microns across, within tumour]]
    grid(columns: (1fr, 1fr), column-gutter: 10pt, row-gutter: 5pt, ..case.galleries.map(gallery))
  }

  #section[*Models*]
  #grid(columns: (auto, auto, auto, 1fr), gutter: 5pt, ..case.models.flatten().map(small))

  #section(small(case.footer))
]

// Always one page: a long case is set wider, then shrunk to fit.
#layout(room => {
  let factor = 1.0
  while measure(block(width: room.width / factor, report)).height * factor > room.height and factor > 0.1 {
    factor *= 0.95
  }
  place(top + left, scale(factor * 100%, origin: top + left, reflow: true, block(width: room.width / factor, breakable: false, report)))
})
