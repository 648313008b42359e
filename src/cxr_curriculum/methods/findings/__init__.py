"""`findings: prompt`: a decoder is told the findings, in training the reference's, otherwise those read from images.

For a method to take the key:

1. Its `Settings` inherit `settings.ToldSettings`. Its `needs` add `settings.findings_needs`, its `prepared` adds
   `settings.findings_files`, and its `grid_stage` is `settings.findings_stage`. All are empty while the key is off.
2. Its model holds a `reader.FindingsReader` as a submodule, so that the head is saved and exported with the weights. In
   `untrained` that is `FindingsReader.fitted(inputs)`, or None while the key is off. `describe` stores its
   `features`, and `rebuild` makes `FindingsReader(features)`.
3. Its `examples` calls `reader.told(table, inputs, training)`. A decoder that reads text is given `reader.prompt_of`
   each row, without loss on those words.
"""
