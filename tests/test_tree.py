from collections import OrderedDict, namedtuple

import pytest

from keras_lite import tree

Pair = namedtuple("Pair", "left right")


def test_dicts_flatten_by_key_and_keep_their_order_when_rebuilt():
    nest = {"b": 1, "a": [None, (2,)]}
    assert tree.flatten(nest) == [None, 2, 1]
    assert list(tree.pack_sequence_as(nest, "xyz").items()) == [("b", "z"), ("a", ["x", ("y",)])]
    assert tree.flatten(OrderedDict(b=1, a=2)) == [1, 2]


def test_paths_name_keys_indices_and_fields():
    assert tree.flatten_with_path({"a": [Pair(1, 2)]}) == [
        (("a", 0, "left"), 1),
        (("a", 0, "right"), 2),
    ]


def test_a_named_tuple_has_the_paths_of_a_list_or_a_dict():
    tree.assert_same_paths(Pair(1, 2), [3, 4])
    tree.assert_same_paths(Pair(1, 2), {"right": 3, "left": 4})
    with pytest.raises(ValueError, match="only one"):
        tree.assert_same_paths(Pair(1, 2), [3])


def test_mapping():
    assert tree.map_structure(lambda a, b: a + b, [1, {"k": 2}], [3, {"k": 4}]) == [4, {"k": 6}]
    assert tree.map_structure(str, [None, 1], none_is_leaf=False) == [None, "1"]
    assert tree.map_structure_up_to([None, "any leaf"], len, [[1], [2, 3]]) == [1, 2]
    assert tree.map_shape_structure(len, {"a": (None, 3), "b": [[1]]}) == {"a": 2, "b": [1]}
    assert tree.lists_to_tuples({"a": [1, [2]]}) == {"a": (1, (2,))}
    assert tree.traverse(lambda x: tree.MAP_TO_NONE if x == (1,) else None, [(1,), 2]) == [None, 2]


def test_lists_and_tuples_have_the_same_paths_but_not_the_same_structure():
    tree.assert_same_paths([1, 2], (3, 4))
    with pytest.raises(ValueError, match="structures differ"):
        tree.assert_same_structure([1, 2], (3, 4))
    with pytest.raises(ValueError, match="only one"):
        tree.assert_same_paths([1], [1, 2])
