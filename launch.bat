@echo off
rem Sets Voicekiln up if need be, and starts it. Arguments go to app.py: try --help.
setlocal DisableDelayedExpansion
set "FITS=import sys, sqlite3; sys.exit(not (sys.version_info[0] == 3 and sys.version_info[1] in range(11, 15) and sys.maxsize.bit_length() == 63))"
set "PYTHON="
if not exist "%~dp0scripts\launcher.py" goto zipped

rem Running each one also passes over the python.exe that only opens the Microsoft Store.
if defined VOICEKILN_PYTHON set PYTHON="%VOICEKILN_PYTHON%"
if defined PYTHON call :check
if not defined PYTHON call :try py -3
if not defined PYTHON call :try py -3.13
if not defined PYTHON call :try py -3.12
if not defined PYTHON call :try py -3.11
if not defined PYTHON call :try python
if not defined PYTHON call :try python3
if not defined PYTHON goto missing

%PYTHON% "%~dp0scripts\launcher.py" %*
set "STATUS=%ERRORLEVEL%"
if "%STATUS%"=="0" exit /b 0
if "%STATUS%"=="130" exit /b 130
goto failed

:try
set "PYTHON=%*"
:check
%PYTHON% -I -c "%FITS%" >nul 2>nul
if not "%ERRORLEVEL%"=="0" set "PYTHON="
exit /b 0

:zipped
echo The rest of Voicekiln is not beside this file. Extract the whole zip first, then start it from there. 1>&2
set "STATUS=1"
goto failed

:missing
echo Voicekiln needs 64-bit Python 3.11 to 3.14, and found none. 1>&2
echo Install it from https://www.python.org/downloads/ or with: winget install Python.Python.3.13 1>&2
echo Then start this again. If you have one somewhere else, put its path in VOICEKILN_PYTHON. 1>&2
set "STATUS=1"

:failed
rem After a double click the window would close, and take the message with it.
if not defined VOICEKILN_NO_PAUSE pause 1>&2
exit /b %STATUS%
