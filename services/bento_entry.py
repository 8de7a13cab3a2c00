"""The services as `bentoml build` finds them.

It imports from the project's root, where the files of this folder cannot see one another.
"""

from shelfwise.paths import program

Shelfwise = program("services", "combined").Shelfwise
Ratings = program("services", "ratings").Ratings
Recommendations = program("services", "recommendations").Recommendations
