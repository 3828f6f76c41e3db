from podplan._cli.app import main

main()
