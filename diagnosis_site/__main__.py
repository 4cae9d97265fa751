from diagnosis_site.cli import main

main()
