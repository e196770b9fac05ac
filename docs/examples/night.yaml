# A night's work, for `taskyard issue import night.yaml --assign coder --repo .`
- name: schema
  title: Add a table of invoices
  description: |
    One row for each invoice, with its customer and its total.
    Include the migration.
  priority: high
- name: api
  title: Serve invoices over the API
  after: schema
  stack: true
- name: export
  title: Export invoices as CSV
  after: schema
  stack: true
  budget: {cost_usd: 5}
- title: Describe invoices in the manual
  after: [api, export]
  labels: [docs]
