# The messages of a photo app.
defaults: &defaults
  save: Save the album  # This is a button.
  greeting: "Hello, %{name}!"
album:
  <<: *defaults
  limit: 20
  photos:
    one: 'You have one photo.'
    other: 'You have %{count} photos.'
  help: |
    Drag a photo into the album.
    Then give it a name.
  tabs: [Recent photos, Shared albums]
