core_tests = files('lowering.c', 'main.c', 'messages.c', 'overlap.c', 'route.c', 'schedule.c', 'settings.c')
test('core', executable('test_core', core_tests, dependencies: test_dep), suite: 'host', timeout: 120)
