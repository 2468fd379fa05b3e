from claimbench.cli import main

raise SystemExit(main())
