import pytest

from shelfwise.spelling import Dictionary, phonetic_key


@pytest.mark.parametrize(
    "spellings",
    [
        "dostoevsky dostoyevsky dostoievski dostojewski dostoevskii достоевский",
        "chekhov tchekhov tschechow чехов",
        "pushkin pouchkine puschkin пушкин",
        "solzhenitsyn solschenizyn солженицын",
        "rachmaninov rachmaninoff",
        "cosy cozy",
        "colour color",
    ],
)
def test_transliterations_share_a_key(spellings):
    [key] = set(map(phonetic_key, spellings.split()))
    assert key


def test_short_words_numbers_and_repeated_letters_have_no_key():
    assert set(map(phonetic_key, ["cat", "1984", "zzzzzzzz", "森"])) == {""}


def test_suggestions_are_the_nearest_and_then_the_most_frequent(tmp_path):
    counts = {"tolstoy": 2, "tolstok": 50, "tolston": 9, "hemingway": 1, "1984": 5}
    Dictionary.write(tmp_path, counts)
    dictionary = Dictionary(tmp_path)

    def suggested(word):
        return [suggestion.word for suggestion in dictionary.suggestions(word)]

    assert suggested("tolstoi") == ["tolstoy", "tolstok", "tolston"]
    assert suggested("tolstok") == ["tolston", "tolstoy"]
    assert suggested("hamingwey") == ["hemingway"]
    assert suggested("1985") == suggested("tulstay") == []
