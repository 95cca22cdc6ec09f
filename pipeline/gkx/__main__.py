from gkx.cli import main

raise SystemExit(main())
