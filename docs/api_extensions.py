"""Griffe extensions that correct what the API reference would say."""

import re

import griffe


class WithoutStoredArguments(griffe.Extension):
    """`self.epochs = epochs` says nothing that the list of parameters has not."""

    def on_class_members(self, *, cls, **_):
        if "__init__" not in cls.members:
            return
        for parameter in cls.members["__init__"].parameters:
            member = cls.members.get(parameter.name)
            if member is not None and member.is_attribute and not member.has_docstring:
                cls.del_member(parameter.name)


class DefaultsFromSignatures(griffe.Extension):
    """Griffe takes the first of `{"a", "b"}` for the default, whatever the signature says."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(r"^(\w[\w, ]* : )\{(.*)\}", r"\1one of \2", obj.docstring.value, flags=re.M)
