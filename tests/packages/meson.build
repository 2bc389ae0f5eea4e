# A project of a user's, which scripts/check-packages builds with tileblas as a subproject.
project('consumer', 'c')
test('consumer', executable('consumer', 'consumer.c', dependencies: dependency('tileblas')))
