from _vkfuse_command import main

main()
