# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Copies SOURCE to MUTANT, with the text in EDIT.old replaced by that in EDIT.new.
file(READ ${SOURCE} text)
file(READ ${EDIT}.old old)
file(READ ${EDIT}.new new)

string(FIND "${text}" "${old}" first)
string(FIND "${text}" "${old}" last REVERSE)
if(first EQUAL -1 OR NOT first EQUAL last)
  # The copy then has no bug to catch, which fails its test and not the build.
  message(WARNING "Update check_mutants.cmake: \"${old}\" is not once in ${SOURCE}")
else()
  string(REPLACE "${old}" "${new}" text "${text}")
endif()
file(WRITE ${MUTANT} "${text}")
