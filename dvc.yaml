# persist: a stage that fails leaves the earlier results. push: stock-level rows may be licensed.
vars:
  - out: results/dvc
    # Your own signals; for the report, a folder of Ken French's files and two second studies.
    # This file means none.
    signals: conf/data/simulated.yaml
    factors: conf/data/simulated.yaml
    annual: conf/data/simulated.yaml
    placebo: conf/data/simulated.yaml

stages:
  configure:
    cmd: >-
      python -m gkx.dvc_stages configure ${out} "${factors}" "${annual}" "${placebo}" "${signals}"
    always_changed: true  # it looks at conf/, at gkx's code and at your models'
    params: [experiment, overrides, models, inputs]
    outs:
      - ${out}/config.json
  panel:
    cmd: python -m gkx.dvc_stages panel ${out}
    deps:
      - ${inputs.characteristics}
      - ${inputs.returns}
      - ${inputs.macro}
      - ${signals}
    params:
      - ${out}/config.json: [panel]
    outs:
      - ${out}/panel: {persist: true, push: false}
  fit:
    foreach: ${models}
    do:
      cmd: python -m gkx.dvc_stages fit ${out} ${item}
      deps:
        - ${out}/panel
      params:
        - ${out}/config.json:
            ["model.${item}", "code.${item}", experiment, split, design, importance, horizon, seed,
             device]
      outs:
        - ${out}/fits/${item}: {persist: true}
        - ${out}/forecasts/${item}.parquet: {persist: true, push: false}
        - ${out}/windows/${item}.parquet: {persist: true}
        - ${out}/importance/${item}.parquet: {persist: true}
  report:
    cmd: python -m gkx.dvc_stages report ${out}
    deps:
      - ${out}/panel
      - ${out}/fits
      - ${factors}
      - ${annual}
      - ${placebo}
    params:
      - ${out}/config.json: [report, data.factors, code.report]
    outs:
      - ${out}/tables
      - ${out}/figures
      - ${out}/report.html
      - ${out}/paper.tex
      - ${out}/report.json: {push: false}
      - ${out}/metrics.csv
    metrics:
      - ${out}/metrics.json
  track:
    cmd: python -m gkx.dvc_stages track ${out}
    deps:
      - ${out}/fits

plots:
  - ${out}/metrics.csv: {template: bar_horizontal, x: r2, y: model}
  - ${out}/figures/table1_monthly_r2.png
  - ${out}/figures/figure3_complexity.png
  - ${out}/figures/figure4_importance.png
  - ${out}/figures/figure5_importance_order.png
