// A page for each case, after a list of them for a board. The data comes from case_report.py.
#let data = json(bytes(sys.inputs.content))
#let (ink, quiet, rule, wash, accent, alert) = ("#1c2733", "#55626f", "#d8dfe6", "#f2f5f7", "#0b6e75", "#a84400").map(rgb)

#set document(title: if data.board == none { "ERLens case report" } else { data.board })
#set page("a4", margin: (x: 14mm, y: 12mm))
#set text(9.5pt, ink, font: ("Noto Sans", "Segoe UI", "Helvetica Neue", "Arial", "DejaVu Sans"))
#set par(leading: 0.55em, spacing: 0.7em)

#let small(body) = text(7.5pt, quiet, body)
#let tag(colour, body) = box(fill: colour.lighten(88%), inset: (x: 4pt, y: 3pt), radius: 2pt, text(7.5pt, colour, body))
#let section(title, body) = stack(spacing: 6pt, text(8pt, accent, weight: "bold", tracking: 0.4pt, upper(title)), body)
#let framed(body) = box(stroke: 0.5pt + rule, body)
#let present(..parts) = parts.pos().filter(part => part != none)

#let masthead(kind, title, aside) = block(width: 100%, stroke: (bottom: 1.2pt + accent), inset: (bottom: 7pt), grid(
  columns: (1fr, auto), gutter: 8pt, align: (left + bottom, right + bottom),
  stack(spacing: 7pt, small(kind), text(19pt, weight: "bold", title)), aside,
))

#let header(case, number) = masthead(if data.board == none [Breast pathology: image analysis] else [#data.board, case #number], case.title, stack(spacing: 5pt, ..present(
  [#if case.synthetic { tag(alert)[Synthetic: no real patient] } #tag(accent)[Research use only]],
  if case.title != case.name { small(case.name) },
  if case.accession != "" [Accession *#case.accession*],
  if case.review != "" { small(case.review) },
)))

#let facts(case) = block(width: 100%, fill: wash, inset: 7pt, radius: 2pt, par(leading: 8pt, case.facts.map(((label, value)) => {
  box(inset: (right: 13pt), stack(spacing: 4pt, small(label), strong(value)))
}).join(" ")))

#let findings(case) = section("Findings", {
  for finding in case.findings { par(text(10.5pt, finding)) }
  for caution in case.cautions { par(text(8pt, alert, caution)) }
  if case.notes != "" { par[*Notes.* #case.notes] }
})

#let heatmap(shown, height) = {
  let picture = framed(image(shown.file, height: height))
  let width = measure(picture).width
  stack(spacing: 3pt, picture, rect(width: width, height: 4pt, fill: gradient.linear(..shown.stops.map(rgb), space: rgb)),
    box(width: width, text(6.5pt, quiet)[#shown.low #h(1fr) *#shown.title* #h(1fr) #shown.high]))
}

// The map as large as `room` allows, with the heatmaps in a column beside it.
#let maps(case, width, room) = {
  let shape(file) = { let size = measure(image(file)); size.width / size.height }
  let (gap, key, count) = (8pt, 17pt, case.heatmaps.len())
  let aside = if count > 0 { width / 4 } else { -gap }
  let height = calc.min(room - 12pt, (width - aside - gap) / shape(case.map.file))
  let beside = case.heatmaps.map(shown => heatmap(shown, calc.min(aside / shape(shown.file), calc.max(height / count - key, 40pt))))
  stack(spacing: 4pt, align(center, stack(dir: ltr, spacing: gap, ..present(
    framed(image(case.map.file, height: height)), if count > 0 { stack(spacing: 4pt, ..beside) },
  ))), small(case.map.caption))
}

#let fields(case, columns) = section(case.fields_heading, grid(columns: (1fr,) * columns, gutter: 6pt, ..case.fields.map(field => {
  stack(spacing: 4pt, framed(image(field.file, width: 100%)), text(8pt, field.caption))
})))

#let measurements(case) = section("Measurements", {
  let rows = case.measurements
  let line(label, value) = (label, align(right, strong(value)))
  let ruled = table.with(stroke: (_, y) => (bottom: 0.5pt + rule), inset: (x: 2pt, y: 4.5pt))
  let pairs = case.rulers
  if rows.len() == 2 {
    pairs = rows.first().zip(rows.last()).slice(1) + pairs
  } else if rows.len() > 2 {
    let width = calc.max(rows.first().len(), 2)
    set text(8pt)
    ruled(columns: (auto,) + (1fr,) * (width - 1), ..rows.enumerate().map(((at, row)) => {
      if row.len() < width { (row.first(), table.cell(colspan: width - 1, row.at(1, default: ""))) }
      else if at == 0 { row.map(title => text(6.5pt, quiet, title)) } else { row }
    }).flatten())
  }
  if pairs != () { block(above: 0pt, ruled(columns: (1fr, auto), ..pairs.map(pair => line(..pair)).flatten())) }
})

#let risk(risk) = section(risk.title, {
  grid(columns: (auto, 1fr), gutter: 10pt, align: horizon,
    stack(spacing: 7pt, text(24pt, accent, weight: "bold", risk.value), small(risk.interval)),
    align(right, image(risk.icons, height: 18mm)))
  par[#risk.sentence #risk.later]
  for note in risk.notes { par(text(8pt, alert, note)) }
  par(small(risk.source))
})

#let answers(case) = present(
  if case.measurements != () or case.rulers != () { measurements(case) },
  if case.risk != none { risk(case.risk) } else if case.no_risk != "" { section("Risk", case.no_risk) },
)

// Always one page. The map takes the height that the rest leaves, and a long case is set smaller.
#let case-page(number, case) = layout(room => {
  let gap = 11pt
  let above = present(header(case, number), if case.facts != () { facts(case) }, findings(case))
  let below(columns) = present(
    if case.fields != () { fields(case, columns) },
    if answers(case) != () { grid(columns: (1fr,) * answers(case).len(), gutter: 18pt, ..answers(case)) },
    block(width: 100%, stroke: (top: 0.5pt + rule), inset: (top: 5pt), text(6.5pt, quiet)[#case.provenance #data.footer]),
  )
  let height(parts, width) = parts.map(part => measure(block(width: width, part)).height + gap).sum() - gap
  let free(columns, factor) = room.height / factor - height(above + below(columns), room.width / factor) - gap
  // Fields are as large as leaves the map a quarter of the page.
  let least = if case.map == none { 0pt } else { room.height / 4 }
  let columns = (2, 3, 4).find(count => count >= calc.min(case.fields.len(), 3) and free(count, 1) >= least)
  let (columns, factor) = (if columns == none { 4 } else { columns }, 1.0)
  while free(columns, factor) * factor < least * 0.7 and factor > 0.1 { factor *= 0.95 }
  let width = room.width / factor
  let parts = above + present(if case.map != none { maps(case, width, free(columns, factor)) }) + below(columns)
  let spare = room.height / factor - height(parts, width)
  let spacing = gap + calc.min(spare / (parts.len() - 1), 14pt)
  let sheet = block(width: width, height: room.height / factor, breakable: false, {
    stack(spacing: spacing, ..parts.slice(0, -1).map(part => block(width: 100%, part)))
    place(bottom, parts.last())
  })
  place(top + left, scale(factor * 100%, origin: top + left, reflow: true, sheet))
})

#if data.board != none {
  masthead("Breast pathology: cases for the tumour board", data.board, tag(accent)[Research use only])
  table(
    columns: (auto, 1fr, 2.4fr, 1.2fr), stroke: (_, y) => (bottom: 0.5pt + rule), inset: (x: 4pt, y: 7pt),
    table.header(..("", "Patient", "Findings", "Risk").map(small)),
    ..data.cases.enumerate(start: 1).map(((number, case)) => (
      str(number),
      [*#case.name* #if case.synthetic { tag(alert)[Synthetic] } \ #small(case.accession)],
      [#case.findings.join(" ") \ #small(case.facts.map(fact => fact.join(" ")).join("; "))],
      if case.risk != none [*#case.risk.value* \ #small(case.risk.title)],
    )).flatten(),
  )
  small(data.footer)
  pagebreak()
}
#data.cases.enumerate(start: 1).map(pair => case-page(..pair)).join(pagebreak())
